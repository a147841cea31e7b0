//! The categorical, vector and matrix distributions.

use priorwise::distributions::*;
use priorwise::math::Real;
use priorwise::nalgebra::DMatrix;
use priorwise::rand::RngExt;
use priorwise::rand::distr::Distribution;
use priorwise::{Result, Support};

use crate::{assert_close, assert_mean, assert_refused, assert_slope, rng};

pub const CENTRE: [f64; 3] = [1.0, -2.0, 0.5];
const POINT: [f64; 3] = [0.0, -1.0, 2.0];
const SHARES: [f64; 3] = [0.2, 0.3, 0.5];
const CONCENTRATIONS: [f64; 3] = [0.5, 2.0, 4.0];

pub fn scale() -> DMatrix<f64> {
    DMatrix::from_column_slice(3, 3, &[2.0, 0.6, -0.3, 0.6, 1.0, 0.2, -0.3, 0.2, 1.5])
}

pub fn other_matrix() -> DMatrix<f64> {
    DMatrix::from_column_slice(3, 3, &[1.0, 0.2, 0.1, 0.2, 3.0, -0.5, 0.1, -0.5, 2.0])
}

fn draws<T>(distribution: impl Distribution<T>) -> Vec<T> {
    rng().sample_iter(distribution).take(20_000).collect()
}

fn lower_triangle() -> impl Iterator<Item = (usize, usize)> {
    (0..3).flat_map(|row| (0..=row).map(move |column| (row, column)))
}

#[test]
fn densities_match_scipy() -> Result<()> {
    let pairs = [
        (MultivariateNormal::new(&CENTRE, &scale())?.log_density(&POINT), -4.72860817437567),
        (MultivariateStudentT::new(4.5, &CENTRE, &scale())?.log_density(&POINT), -4.997944899146274),
        (Wishart::new(5.5, &scale())?.log_density(&other_matrix()), -11.946801090501706),
        (InverseWishart::new(5.5, &scale())?.log_density(&other_matrix()), -15.547664214336198),
        (Dirichlet::new(&CONCENTRATIONS)?.log_density(&SHARES), 0.8197422579156641),
        (Multinomial::new(9, &SHARES)?.log_density(&[1.0, 5.0, 3.0]), -3.4861672076722474),
        (DirichletMultinomial::new(9, &CONCENTRATIONS)?.log_density(&[1.0, 5.0, 3.0]), -3.978180388954904),
    ];
    pairs.iter().enumerate().for_each(|(index, &(found, expected))| assert_close(found, expected, 1e-13, index));
    Ok(())
}

#[test]
fn derivatives_match_differences() -> Result<()> {
    let (normal, student) =
        (MultivariateNormal::new(&CENTRE, &scale())?, MultivariateStudentT::new(4.5, &CENTRE, &scale())?);
    let moved = |step: f64| [POINT[0], POINT[1] + step, POINT[2]];
    assert_slope(normal.derivative(&POINT).unwrap()[1], 1e-4, |step| normal.log_density(&moved(step)), "normal");
    assert_slope(student.derivative(&POINT).unwrap()[1], 1e-4, |step| student.log_density(&moved(step)), "t");
    let dirichlet = Dirichlet::new(&CONCENTRATIONS)?;
    let slopes = dirichlet.derivative(&SHARES).unwrap();
    assert_slope(
        slopes[0] - slopes[2],
        1e-4,
        |step| dirichlet.log_density(&[0.2 + step, 0.3, 0.5 - step]),
        "Dirichlet",
    );

    let (wishart, inverse, lkj) =
        (Wishart::new(5.5, &scale())?, InverseWishart::new(5.5, &scale())?, Lkj::new(3, 2.5)?);
    let (x, direction) = (lkj.draw(&mut rng()), scale() - DMatrix::from_diagonal(&scale().diagonal()));
    let along = |gradient: Option<DMatrix<f64>>| gradient.unwrap().dot(&direction);
    assert_slope(along(wishart.derivative(&x)), 1e-4, |step| wishart.log_density(&(&x + &direction * step)), "Wishart");
    assert_slope(along(inverse.derivative(&x)), 1e-4, |step| inverse.log_density(&(&x + &direction * step)), "inverse");
    assert_slope(along(lkj.derivative(&x)), 1e-4, |step| lkj.log_density(&(&x + &direction * step)), "LKJ");
    Ok(())
}

#[test]
fn cholesky_densities_carry_the_jacobian() -> Result<()> {
    let (wishart, lkj) = (Wishart::new(5.5, &scale())?, Lkj::new(3, 2.5)?);
    for (support, size) in [(Support::CholeskyCovariance, 6), (Support::CholeskyCorrelation, 3)] {
        let free: Vec<_> = lower_triangle().filter(|(row, column)| size == 6 || row != column).collect();
        let at = |coordinate: usize, step: f64| {
            let mut point = [0.3, -0.4, 0.2, 0.5, 0.1, -0.2];
            point[coordinate] += step;
            let mut factor = DMatrix::zeros(3, 3);
            let log_jacobian = support.constrain(&point[..size], factor.as_mut_slice());
            (&factor * factor.transpose(), factor, log_jacobian)
        };
        let slopes =
            DMatrix::from_fn(size, size, |of, by| (at(by, 1e-5).0[free[of]] - at(by, -1e-5).0[free[of]]) / 2e-5);
        let (matrix, factor, log_jacobian) = at(0, 0.0);
        let difference = match support {
            Support::CholeskyCovariance => wishart.log_density_cholesky(&factor) - wishart.log_density(&matrix),
            _ => lkj.log_density_cholesky(&factor) - lkj.log_density(&matrix),
        };
        assert_close(difference + log_jacobian, slopes.determinant().abs().ln(), 1e-7, format_args!("{support:?}"));
    }
    Ok(())
}

#[test]
fn vector_draws_have_the_right_moments() -> Result<()> {
    let multinomial = Multinomial::new(9, &SHARES)?;
    let cases = [
        (draws(MultivariateNormal::new(&CENTRE, &scale())?), CENTRE.to_vec(), scale()),
        (draws(MultivariateStudentT::new(12.0, &CENTRE, &scale())?), CENTRE.to_vec(), scale() * 1.2),
        (draws(&multinomial), multinomial.mean(), multinomial.covariance()),
        (
            draws(DirichletMultinomial::new(9, &[2.0, 3.0, 5.0])?),
            multinomial.mean(),
            multinomial.covariance() * 19.0 / 11.0,
        ),
        (draws(Dirichlet::new(&[2.0, 3.0, 5.0])?), SHARES.to_vec(), multinomial.covariance() / 99.0),
    ];
    for (case, (draws, mean, covariance)) in cases.iter().enumerate() {
        for (i, j) in lower_triangle() {
            assert_mean(draws.iter().map(|x| x[i]), mean[i], case);
            assert_mean(draws.iter().map(|x| (x[i] - mean[i]) * (x[j] - mean[j])), covariance[(i, j)], case);
        }
    }
    Ok(())
}

#[test]
fn matrix_draws_have_the_right_marginals() -> Result<()> {
    let (wishart, inverse, scale) = (Wishart::new(2.5, &scale())?, InverseWishart::new(12.0, &scale())?, scale());
    let (direct, inverted, correlations) = (draws(&wishart), draws(&inverse), draws(Lkj::new(3, 0.7)?));
    for element @ (row, column) in lower_triangle() {
        assert_mean(direct.iter().map(|x| x[element]), wishart.mean()[element], "Wishart");
        assert_mean(inverted.iter().map(|x| x[element]), inverse.mean().unwrap()[element], "inverse Wishart");
        let below =
            |draws: &[DMatrix<f64>], x: f64| draws.iter().map(|draw| f64::from(draw[element] <= x)).collect::<Vec<_>>();
        if row == column {
            assert_mean(below(&direct, Gamma::new(1.25, 0.5 / scale[element])?.quantile(0.2)), 0.2, "Wishart");
            assert_mean(below(&inverted, InverseGamma::new(5.0, 0.5 * scale[element])?.quantile(0.2)), 0.2, "inverse");
        } else {
            assert_mean(below(&correlations, 2.0 * Beta::new(1.2, 1.2)?.quantile(0.2) - 1.0), 0.2, "LKJ");
        }
    }
    Ok(())
}

#[test]
fn categories_by_probability_logit_and_cutpoint() -> Result<()> {
    let categorical = Categorical::new(&[0.0, 0.2, 0.0, 0.8, 0.0])?;
    let counts = draws(&categorical);
    assert!(counts.iter().all(|category| [1, 3].contains(category)));
    assert_mean(counts.iter().map(|&category| f64::from(category == 1)), 0.2, "draws");
    assert_eq!(Multinomial::new(7, &[0.0, 1.0, 0.0])?.draw(&mut rng()), [0.0, 7.0, 0.0]);

    let shifted = Categorical::from_logits(&[1e9 - 2000.0, 1e9, f64::NEG_INFINITY, 1e9])?;
    assert_close(shifted.log_cdf(0), -2000.0 - 2.0_f64.ln(), 1e-15, "logits");
    assert_eq!((shifted.cdf(2), shifted.log_survival(usize::MAX)), (0.5, f64::NEG_INFINITY));

    let ordered = Categorical::ordered_logistic(0.4, &[-1.0, 0.5, 900.0])?;
    assert_close(ordered.cdf(1), 0.1.logistic(), 1e-15, "cutpoints");
    assert_close(ordered.log_density(3), -899.6, 1e-15, "a far category");
    Ok(())
}

#[test]
fn bad_parameters_are_refused_and_bad_values_have_no_density() -> Result<()> {
    let square = |values: [f64; 4]| DMatrix::from_column_slice(2, 2, &values);
    assert_refused(MultivariateNormal::new(&[0.0; 2], &square([1.0, 2.0, 2.0, 1.0])), "positive definite");
    assert_refused(MultivariateNormal::new(&[0.0; 2], &square([1.0, 0.5, 0.0, 1.0])), "not symmetric at row 2");
    assert_refused(MultivariateNormal::new(&[0.0; 2], &square([1.0, f64::NAN, 0.0, 1.0])), "row 2, column 1");
    assert_refused(MultivariateNormal::new(&[0.0; 2], &scale()), "the mean has 2 elements");
    assert_refused(MultivariateNormal::new(&[], &DMatrix::zeros(0, 0)), "not empty");
    assert_refused(MultivariateNormal::from_cholesky(&CENTRE, &scale()), "lower triangular");
    assert_refused(Wishart::new(2.0, &scale()), "above 2");
    assert_refused(Lkj::new(usize::MAX, 1.0), "over the limit");
    assert_refused(Dirichlet::new(&[1.0, 0.0]), "element 2");
    assert_refused(Categorical::new(&[0.5, 0.6]), "sum to 1");
    assert_refused(Categorical::new(&[]), "sum to 1");
    assert_refused(Categorical::from_logits(&[f64::NEG_INFINITY]), "at least one");
    assert_refused(Categorical::ordered_logistic(0.0, &[1.0, 1.0]), "element 2");
    let nothing = [
        MultivariateNormal::new(&CENTRE, &scale())?.log_density(&[0.0]),
        Dirichlet::new(&CONCENTRATIONS)?.log_density(&[0.5; 3]),
        Multinomial::new(9, &SHARES)?.log_density(&[1.0; 3]),
        Lkj::new(3, 1.0)?.log_density(&scale()),
        Wishart::new(5.0, &scale())?.log_density(&-scale()),
        InverseWishart::new(5.0, &scale())?.log_density_cholesky(&DMatrix::identity(2, 2)),
    ];
    assert_eq!(nothing, [f64::NEG_INFINITY; 6]);
    Ok(())
}

#[test]
fn a_dirichlet_has_a_density_at_its_corners() {
    assert_eq!(Dirichlet::new(&[0.5, 2.0, 1.0]).unwrap().log_density(&[0.0, 0.0, 1.0]), f64::NEG_INFINITY);
}
