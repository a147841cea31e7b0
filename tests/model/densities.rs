//! Built densities against the numeric distributions and against formulas written by hand.

use priorwise::distributions::{self as numeric, Domain, Family, Univariate, families};
use priorwise::model::*;
use priorwise::nalgebra::DMatrix;
use priorwise::rand::{Rng, RngExt};
use priorwise::samplers::hooks::L1Term;
use priorwise::samplers::random::streams;
use priorwise::{LogDensity, Shape};

use crate::support::{assert_close, assert_density, build, matrix};

pub fn normal(x: f64, mean: f64, sd: f64) -> f64 {
    numeric::Normal::new(mean, sd).unwrap().log_density(x)
}

#[test]
fn eight_schools_equals_its_formula() {
    let y = vec![28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let sigma = vec![15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    let model = build(|m| {
        let mu = m.param("mu", Normal::new(0.0, 5.0));
        let tau = m.param("tau", HalfCauchy::new(5.0));
        let z = m.params("z", 8, Normal::new(0.0, 1.0));
        let theta = m.record("theta", mu + tau * z);
        m.observe("y", Normal::new(theta, &sigma), &y);
    });
    assert_density(&model, |x| {
        let half_cauchy = (2.0 / (std::f64::consts::PI * 5.0 * (1.0 + (x[1] / 5.0).powi(2)))).ln();
        let prior = normal(x[0], 0.0, 5.0) + half_cauchy + x[2..].iter().map(|&z| normal(z, 0.0, 1.0)).sum::<f64>();
        (prior, (0..8).map(|j| normal(y[j], x[0] + x[1] * x[2 + j], sigma[j])).sum())
    });
    let mut theta = [0.0; 8];
    model.record(&[1.0, 2.0, 0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0], &mut theta);
    assert_eq!(theta, [1.0, 3.0, 5.0, 7.0, 9.0, 11.0, 13.0, 15.0]);
    assert!(model.to_string().contains("HalfCauchy"));
}

/// The family as a prior with fixed arguments, and as a likelihood whose arguments are parameters.
fn assert_family<F: Family<N> + Copy + 'static, const N: usize>(family: F, typical: [f64; N]) {
    let fixed = Univariate::<F, N>::from_parameters(typical).unwrap();
    let data: Vec<f64> = streams(3).take(5).map(|mut rng| fixed.draw(&mut rng)).collect();
    let is_free = |index: usize| F::PARAMETERS[index].1 != Domain::Count;
    let model = build(|m| {
        let shifts = m.params("shift", N, Flat::new().between(0.97, 1.03));
        m.param("x", Distribution::of(family, typical.map(Expr::from)));
        let moved = |index| if is_free(index) { shifts.at(index) * typical[index] } else { typical[index].into() };
        m.observe("y", Distribution::of(family, std::array::from_fn(moved)), &data);
    });
    assert_density(&model, |x| {
        let moved = std::array::from_fn(|index| typical[index] * if is_free(index) { x[index] } else { 1.0 });
        let moved = Univariate::<F, N>::from_parameters(moved).unwrap();
        (fixed.log_density(x[N]), data.iter().map(|&y| moved.log_density(y)).sum())
    });
}

#[test]
fn continuous_families_equal_their_numeric_forms() {
    assert_family(families::BetaFamily, [2.0, 3.5]);
    assert_family(families::CauchyFamily, [1.0, 2.0]);
    assert_family(families::ExponentialFamily, [1.5]);
    assert_family(families::ExGaussianFamily, [0.5, 2.0, 1.5]);
    assert_family(families::FrechetFamily, [3.0, 2.0]);
    assert_family(families::SkewNormalFamily, [0.5, 2.0, -3.0]);
    assert_family(families::GammaFamily, [2.5, 1.5]);
    assert_family(families::GumbelFamily, [0.5, 2.0]);
    assert_family(families::HalfCauchyFamily, [2.0]);
    assert_family(families::HalfNormalFamily, [2.0]);
    assert_family(families::HalfStudentTFamily, [4.0, 2.0]);
    assert_family(families::InverseGammaFamily, [3.0, 2.0]);
    assert_family(families::LaplaceFamily, [0.3, 2.0]);
    assert_family(families::LogNormalFamily, [0.5, 0.7]);
    assert_family(families::LogisticFamily, [0.5, 0.7]);
    assert_family(families::LomaxFamily, [3.0, 2.0]);
    assert_family(families::NormalFamily, [0.5, 0.7]);
    assert_family(families::ParetoFamily, [1.5, 1.0]);
    assert_family(families::StudentTFamily, [4.0, 1.0, 2.0]);
    assert_family(families::UniformFamily, [-1.0, 3.0]);
    assert_family(families::WeibullFamily, [1.7, 2.0]);
}

#[test]
fn discrete_families_equal_their_numeric_forms() {
    assert_family(families::BernoulliFamily, [0.3]);
    assert_family(families::BernoulliLogitFamily, [0.4]);
    assert_family(families::BetaBinomialFamily, [9.0, 2.0, 3.0]);
    assert_family(families::BetaGeometricFamily, [3.0, 2.0]);
    assert_family(families::BinomialFamily, [9.0, 0.3]);
    assert_family(families::BinomialLogitFamily, [9.0, -0.5]);
    assert_family(families::GeometricFamily, [0.3]);
    assert_family(families::NegativeBinomialFamily, [3.0, 2.0]);
    assert_family(families::NegativeBinomialLogFamily, [1.0, 2.0]);
    assert_family(families::PoissonFamily, [3.0]);
    assert_family(families::PoissonLogFamily, [1.0]);
}

#[derive(Clone, Copy)]
struct Rayleigh;

impl Family<1> for Rayleigh {
    const NAME: &'static str = "Rayleigh";
    const PARAMETERS: [(&'static str, Domain); 1] = [("scale", Domain::Positive)];

    fn bounds<T: Real>(_: [T; 1]) -> (Option<T>, Option<T>) {
        (Some(0.0.into()), None)
    }

    fn log_density<T: Real>(x: T, [scale]: [T; 1]) -> T {
        x.ln() - scale.ln() * 2.0 - (x / scale).square() * 0.5
    }

    fn draw<R: Rng + ?Sized>([scale]: [f64; 1], rng: &mut R) -> f64 {
        scale * (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt()
    }
}

#[test]
fn a_family_of_the_users_own_works_like_the_others() {
    assert_family(Rayleigh, [1.3]);
}

struct Hypotenuse;

impl Operation for Hypotenuse {
    fn shape(&self, _: &[Shape]) -> Result<Shape, String> {
        Ok(Shape::Scalar)
    }

    fn forward(&self, input: &[f64], output: &mut [f64], _: &mut [f64]) {
        output[0] = input[0].hypot(input[1]);
    }

    fn pull_back(&self, input: &[f64], output: &[f64], by_output: &[f64], by_input: &mut [f64], _: &mut [f64]) {
        by_input.iter_mut().zip(input).for_each(|(slope, side)| *slope = by_output[0] * side / output[0]);
    }
}

#[test]
fn added_terms_and_own_functions_count_where_they_are_declared() {
    let model = build(|m| {
        let x = m.params("x", 2, Flat::new());
        m.add_prior("ring", Normal::new(1.0, 0.5).log_density(Expr::custom(Hypotenuse, [x])));
        m.add_likelihood("pull", -x.square());
    });
    assert_density(&model, |x| (normal(x[0].hypot(x[1]), 1.0, 0.5), -x[0] * x[0] - x[1] * x[1]));
    assert!(model.prior().is_none() && model.replicator().is_none());
    assert_eq!(model.pointwise().unwrap().observations(), 2);
    let terms = model.terms(&[3.0, 4.0]).unwrap();
    assert_eq!(terms[2], ("pull".to_owned(), -25.0));
}

#[test]
fn categorical_forms_equal_their_numeric_forms() {
    let (y, x) = ([0, 2, 1, 2], [0.3, -1.0, 0.5, 2.0]);
    let model = build(|m| {
        let p = m.param("p", Dirichlet::new([1.0, 2.0, 3.0]));
        let b = m.params("b", 3, Flat::new());
        let cut = m.params("cut", 2, Flat::new().ordered());
        let rows = m.params("rows", (4, 3), Dirichlet::new(2.0));
        m.observe("shared", Categorical::new(p), y);
        m.observe("by_row", Categorical::new(rows), y);
        m.observe("logits", CategoricalLogit::new(b), y);
        m.observe("logits_by_row", CategoricalLogit::new(Expr::from(x).outer_product(b)), y);
        m.observe("ordinal", OrderedLogistic::new(b.at(0) * x, cut), y);
        m.observe("counts", Multinomial::new(5, p), [2, 0, 3]);
        m.observe(
            "table",
            Multinomial::new([1, 2, 3, 0], rows),
            matrix([[1., 0., 0.], [1., 1., 0.], [0., 0., 3.], [0., 0., 0.]]),
        );
    });
    assert_density(&model, |v| {
        let (p, b, cut) = (&v[..3], &v[3..6], &v[6..8]);
        let row = |index: usize| [v[8 + index], v[12 + index], v[16 + index]];
        let dirichlet = |alpha: [f64; 3], x: &[f64]| numeric::Dirichlet::new(&alpha).unwrap().log_density(x);
        let multinomial = |p: &[f64], x: [f64; 3]| {
            numeric::Multinomial::new(x.iter().sum::<f64>() as u64, p).unwrap().log_density(&x)
        };
        let table = [[1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [0.0, 0.0, 3.0], [0.0; 3]];
        let of_row = |i: usize| {
            let categoricals = [
                numeric::Categorical::new(p),
                numeric::Categorical::new(&row(i)),
                numeric::Categorical::from_logits(b),
                numeric::Categorical::from_logits(&[b[0] * x[i], b[1] * x[i], b[2] * x[i]]),
                numeric::Categorical::ordered_logistic(b[0] * x[i], cut),
            ];
            categoricals.map(|it| it.unwrap().log_density(y[i])).iter().sum::<f64>() + multinomial(&row(i), table[i])
        };
        let prior = dirichlet([1.0, 2.0, 3.0], p) + (0..4).map(|i| dirichlet([2.0; 3], &row(i))).sum::<f64>();
        (prior, (0..4).map(of_row).sum::<f64>() + multinomial(p, [2.0, 0.0, 3.0]))
    });
}

#[test]
fn matrix_distributions_equal_their_numeric_forms() {
    let scale = matrix([[2.0, 0.3, 0.1], [0.3, 1.0, -0.2], [0.1, -0.2, 1.5]]);
    let correlation = matrix([[1.0, 0.3, 0.1], [0.3, 1.0, -0.2], [0.1, -0.2, 1.0]]);
    let y = matrix([[0.1, 0.5, -1.0], [1.2, 0.0, 0.3]]);
    let model = build(|m| {
        let eta = m.param("eta", Flat::new().above(2.0));
        let factor = m.param("L", LkjCholesky::new(3, eta));
        let covariance = m.param("S", InverseWishart::new(eta + 1.0, &scale));
        let precision = m.param("W", WishartCholesky::new(eta, covariance));
        let mean = m.param("mean", MultivariateNormal::from_cholesky([1.0, 0.0, -1.0], factor));
        m.observe("rows", MultivariateNormal::new(mean, covariance), &y);
        m.observe("own_means", MultivariateNormal::from_cholesky(eta * &y, precision), &y);
        m.observe("scatter", Wishart::new(eta, covariance), &scale);
        m.observe("inverse", InverseWishart::new(eta, covariance), &scale);
        m.observe("correlation", Lkj::new(3, eta), &correlation);
    });
    assert_eq!(model.space().parameters()[2].name, "S_cholesky");
    assert_density(&model, |v| {
        let (eta, mean) = (v[0], &v[28..]);
        let [l, s, w] = [1, 10, 19].map(|start| DMatrix::from_column_slice(3, 3, &v[start..start + 9]));
        let (covariance, lkj) = (&s * s.transpose(), numeric::Lkj::new(3, eta).unwrap());
        let wishart = numeric::Wishart::new(eta, &covariance).unwrap();
        let at = |mean: &[f64], factor, x: &[f64]| {
            numeric::MultivariateNormal::from_cholesky(mean, factor).unwrap().log_density(x)
        };
        let prior = lkj.log_density_cholesky(&l)
            + numeric::InverseWishart::new(eta + 1.0, &scale).unwrap().log_density_cholesky(&s)
            + wishart.log_density_cholesky(&w)
            + at(&[1.0, 0.0, -1.0], &l, mean);
        let rows = y.row_iter().map(|row| row.transpose());
        let likelihood =
            rows.map(|y| at(mean, &s, y.as_slice()) + at((eta * &y).as_slice(), &w, y.as_slice())).sum::<f64>()
                + wishart.log_density(&scale)
                + numeric::InverseWishart::new(eta, &covariance).unwrap().log_density(&scale)
                + lkj.log_density(&correlation);
        (prior, likelihood)
    });
}

#[test]
fn constants_are_kept() {
    for (eta, expected) in [(1.0, -std::f64::consts::LN_2), (10.0, 0.566433)] {
        let model = build(|m| _ = m.param("L", LkjCholesky::new(2, eta)));
        assert_close(model.log_prior(&[1.0, 0.0, 0.0, 1.0]), expected, 1e-6);
    }
    let model = build(|m| m.observe("y", Normal::new(m.param("mu", Normal::new(0.0, 1.0)), 1.0), 0.0));
    let evidence: f64 = (-800..=800).map(|step| model.log_density(&[f64::from(step) / 100.0]).exp() / 100.0).sum();
    assert_close(evidence.ln(), -1.265512, 1e-6);
}

#[test]
fn mixtures_sum_their_components_even_where_some_have_no_density() {
    let (y, counts, amounts) = ([-0.5, 0.0, 0.7, 3.0], [0.0, 3.0, 0.0], [0.0, 1.5]);
    let model = build(|m| {
        let w = m.param("w", Dirichlet::new([1.0; 3]));
        let s = m.param("s", Flat::new().above(0.0));
        let parts = [Normal::new(0.0, s), LogNormal::new(0.0, s), Uniform::new(0.5, 1.0 + s)];
        m.observe("y", Mixture::new(w, parts), y);
        let shares = [w.at(0), 1.0 - w.at(0)];
        m.observe("counts", Mixture::new(shares, [PointMass::new(0.0), Poisson::new(s)]), counts);
        m.observe("amounts", Mixture::new(shares, [PointMass::new(0.0), Exponential::new(s)]), amounts);
        let share = (s * [1.0, -1.0]).logistic();
        let by_row = Expr::from_columns([share, 1.0 - share]);
        m.observe("by_row", Mixture::new(by_row, [Normal::new(0.0, 1.0), Normal::new(s, 1.0)]), amounts);
    });
    assert_density(&model, |x| {
        let (w, s) = (&x[..3], x[3]);
        let mixed = y.map(|y| {
            w[0] * normal(y, 0.0, s).exp()
                + w[1] * numeric::LogNormal::new(0.0, s).unwrap().density(y)
                + w[2] * numeric::Uniform::new(0.5, 1.0 + s).unwrap().density(y)
        });
        let inflated =
            counts.map(|k| w[0] * f64::from(k == 0.0) + (1.0 - w[0]) * numeric::Poisson::new(s).unwrap().density(k));
        let hurdle = [w[0], (1.0 - w[0]) * s * (-1.5 * s).exp()];
        let by_row = [(0.0, s.logistic()), (1.5, (-s).logistic())]
            .map(|(y, share)| share * normal(y, 0.0, 1.0).exp() + (1.0 - share) * normal(y, s, 1.0).exp());
        (2f64.ln(), [&mixed[..], &inflated, &hurdle, &by_row].concat().iter().map(|density| density.ln()).sum())
    });
}

#[test]
fn a_hidden_markov_model_equals_the_sum_over_its_paths() {
    let y = [0.2, 1.9, 2.2, -0.4];
    let model = build(|m| {
        let initial = m.params("initial", 2, Dirichlet::new(1.0));
        let transition = m.params("transition", (2, 2), Dirichlet::new(1.0));
        let mu = m.params("mu", 2, Flat::new());
        m.observe("y", HiddenMarkov::new(initial, transition, (0..2).map(|k| Normal::new(mu.at(k), 1.0))), y);
    });
    assert_density(&model, |x| {
        let of_path = |path: usize| {
            let state = |step: usize| path >> step & 1;
            let moves: f64 = (1..4).map(|step| x[2 + state(step - 1) + 2 * state(step)]).product();
            x[state(0)] * moves * (0..4).map(|step| normal(y[step], x[6 + state(step)], 1.0)).sum::<f64>().exp()
        };
        (0.0, (0..16).map(of_path).sum::<f64>().ln())
    });
}

#[test]
fn discrete_parameters_index_other_parameters() {
    let y = [0.2, 1.9, 2.2];
    let model = build(|m| {
        let w = m.params("w", 2, Dirichlet::new(1.0));
        let z = m.params("z", 3, Categorical::new(w));
        let mu = m.params("mu", 2, Flat::new());
        m.reporting("z", Reporting::Dropped);
        m.observe("y", Normal::new(mu.lookup(z), 1.0), y);
    });
    assert_eq!(model.space().parameters()[1].reporting, Reporting::Dropped);
    assert_density(&model, |x| {
        let label = |row: usize| x[2 + row] as usize;
        ((0..3).map(|row| x[label(row)].ln()).sum(), (0..3).map(|row| normal(y[row], x[5 + label(row)], 1.0)).sum())
    });
    let weights = priorwise::samplers::Weights::POSTERIOR;
    assert_eq!(model.evaluator().unwrap().log_density(&[0.0, 0.0, 2.0, 0.0, 0.0, 0.0], weights), f64::NEG_INFINITY);
}

#[test]
fn laplace_priors_with_fixed_arguments_are_l1_terms() {
    let model = build(|m| {
        let scale = m.param("scale", Exponential::new(1.0));
        m.param("b", Laplace::new([0.0, 1.0], 0.5));
        m.param("c", Laplace::new(0.0, scale));
        m.param("d", Laplace::new(0.0, 1.0).above(0.0));
    });
    assert_eq!(model.l1_terms(), [1, 2].map(|index| L1Term { index, centre: index as f64 - 1.0, rate: 2.0 }));
}

#[test]
fn models_are_built_and_run_on_several_threads_at_once() {
    let halfway = std::sync::Barrier::new(2);
    let work = |mean: f64| {
        let model = build(|m| {
            let x = m.param("x", Normal::new(mean, 1.0));
            halfway.wait();
            m.observe("y", Normal::new(x, 2.0), mean);
        });
        assert_density(&model, |x| (normal(x[0], mean, 1.0), normal(mean, x[0], 2.0)));
    };
    std::thread::scope(|scope| [1.0, -3.0].map(|mean| scope.spawn(move || work(mean))).map(|it| it.join().unwrap()));
}

#[test]
fn a_long_scalar_loop_needs_no_deep_stack() {
    let model = build(|m| {
        let step = m.param("step", HalfNormal::new(1.0));
        let sd = (0..100_000).fold(step, |sd, index| sd + step / (f64::from(index) + 1.0));
        m.observe("y", Normal::new(0.0, sd), 1.0);
    });
    let harmonic: f64 = (1..=100_000).map(|index| 1.0 / f64::from(index)).sum();
    assert_close(model.log_likelihood(&[0.5]), normal(1.0, 0.0, 0.5 * (1.0 + harmonic)), 1e-10);
}
