//! Every mistake in a model is an error that names the variable and the row.

use priorwise::model::Observation::{Above, AtMost, Between, Exact, Missing};
use priorwise::model::*;
use priorwise::nalgebra::DMatrix;

use crate::support::matrix;

/// Writes a statement, given the builder and a real vector of three.
type Case = (fn(&Builder, Expr), &'static str);

fn assert_refused(cases: &[Case]) {
    let wrong = cases.iter().filter_map(|(write, words)| {
        let built = Model::build(|m| write(m, m.params("b", 3, Normal::new(0.0, 1.0))));
        let message = built.map_or_else(|error| error.to_string(), |_| "no error".into());
        (!message.contains(words)).then(|| format!("expected: {words}\n   found: {message}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

fn standard() -> Distribution {
    Normal::new(0.0, 1.0)
}

#[test]
fn shapes_and_indices() {
    assert_refused(&[
        (
            |m, b| m.observe("y", Normal::new(b, 1.0), [1.0, 2.0]),
            "`y`: `mean` of Normal is a vector of 3, but must be a scalar or a vector of 2",
        ),
        (|m, b| m.observe("y", Normal::new(b, 1.0), 1.0), "`y`: `mean` of Normal is a vector of 3"),
        (|m, b| _ = m.params("c", (3, 2), Normal::new(b, 1.0)), "a 3 x 2 matrix"),
        (|m, b| _ = m.record("r", b + [1.0, 2.0]), "`r`: a vector of 3 and a vector of 2"),
        (
            |m, b| m.observe("y", Normal::new(b.gather(&[0, 3]), 1.0), [1.0, 2.0]),
            "`y`: in `mean` of Normal, the index 3 in row 2 is out of range",
        ),
        (|m, _| _ = m.param("p", Dirichlet::new(1.0)), "`p`: the value of Dirichlet must be a vector"),
        (|m, _| _ = m.param("c", standard().ordered()), "must be a vector"),
        (|m, _| _ = m.params("L", (2, 3), LkjCholesky::new(2, 1.0)), "must be a 2 x 2 matrix"),
        (|m, _| _ = m.param("L", LkjCholesky::new(0, 1.0)), "at least one row"),
        (|m, b| m.observe("y", MultivariateNormal::new(b, DMatrix::identity(2, 2)), [0.0; 3]), "`covariance`"),
        (|m, _| m.observe("y", Mixture::new([0.5, 0.5], [standard()]), 0.0), "`weights` of Mixture is a vector of 2"),
        (|m, _| m.observe("y", Mixture::new([1.0], []), 0.0), "at least one component"),
        (|m, _| m.observe("y", HiddenMarkov::new([1.0], matrix([[1.0]]), [standard()]), 0.0), "a sequence"),
        (|m, _| _ = m.params("huge", usize::MAX, standard()), "`huge`: a model of"),
        (|m, _| _ = m.param("huge", LkjCholesky::new(1 << 40, 1.0)), "over the limit"),
    ]);
}

#[test]
fn names() {
    assert_refused(&[
        (|m, _| _ = m.param("b", standard()), "`b`: the name is declared twice"),
        (|m, b| m.observe("b", Normal::new(b, 1.0), [0.0; 3]), "`b`: the name is declared twice"),
        (|m, b| _ = m.record("a,b", b), "`a,b`: a name is a letter"),
        (|m, _| m.observe("sigma.y", standard(), 0.0), "`sigma.y`: a name is a letter"),
        (|m, _| m.reporting("c", Reporting::Stored), "no parameter is named `c`"),
    ]);
    assert!(Model::build(|_| ()).unwrap_err().to_string().contains("no free parameter"));
}

#[test]
fn data() {
    assert_refused(&[
        (|m, b| m.observe("y", Normal::new(b, 1.0), [0.0, f64::NAN, 0.0]), "`y`: the data are NaN in row 2"),
        (|m, b| m.observe("y", Normal::new(b * [1.0, 1.0, f64::NAN], 1.0), [0.0; 3]), "NaN in row 3"),
        (|m, b| m.observe("y", Normal::new(b * [1.0, f64::INFINITY, 1.0], 1.0), [0.0; 3]), "inf in row 2"),
        (
            |m, b| m.observe("y", Normal::new(b * Expr::from([1.0, 1.0, -1.0]).ln(), 1.0), [0.0; 3]),
            "`y`: in `mean` of Normal, a term from the data must be a finite number, but is NaN in row 3",
        ),
        (|m, b| m.observe("y", Normal::new(b, 1.0), [0.0, f64::INFINITY, 0.0]), "but is inf in row 2"),
        (
            |m, b| m.observe("y", PoissonLog::new(b), [1, 2, -1]),
            "`y`: the value of PoissonLog must be at least 0.0, but is -1.0 in row 3",
        ),
        (|m, b| m.observe("y", PoissonLog::new(b), [1.0, 2.5, 1.0]), "a whole number, but is 2.5 in row 2"),
        (|m, b| m.observe("y", LogNormal::new(b, 1.0), [1.0, 0.0, 1.0]), "above 0.0, but is 0.0 in row 2"),
        (|m, b| m.observe("y", Beta::new(b.exp(), b.exp()), [0.5, 0.5, 1.0]), "below 1.0, but is 1.0 in row 3"),
        (|m, b| m.observe("y", BinomialLogit::new([5, 2, 5], b), [3; 3]), "at most 2.0, but is 3.0 in row 2"),
        (|m, b| m.observe("y", CategoricalLogit::new(b), [1, 2, 3]), "at most 2.0, but is 3.0 in row 3"),
        (|m, b| m.observe("y", Normal::new(b, 1.0).above(0.0), [1.0, -1.0, 1.0]), "but is -1.0 in row 2"),
        (|m, b| m.observe("y", Multinomial::new(4, b.softmax()), [1, 1, 1]), "the 4 trials, but sums to 3"),
        (|m, _| m.observe("y", Bernoulli::new(0.0), [false, true]), "is -inf in row 2, whatever the parameters"),
        (|m, b| m.observe("y", Dirichlet::new(b.exp()), [0.5; 3]), "must sum to 1, but sums to 1.5"),
        (|m, _| m.observe("y", Wishart::new(3.0, matrix([[1.0]])), matrix([[-1.0]])), "not positive definite"),
        (|m, b| m.observe("y", standard(), b), "`y`: what is observed must be data"),
        (|m, b| m.observe("y", PoissonLog::new(b), [None, Some(1.0), Some(-1.0)]), "`y`: in row 3, the value"),
        (|m, b| m.observe("y", Normal::new(b, 1.0), [Missing, Exact(0.0), Above(f64::NAN)]), "in row 3"),
        (|m, b| m.observe("y", Normal::new(b, 1.0), [Missing, Between(2.0, 1.0), Missing]), "in row 2, no value"),
        (|m, b| m.observe("y", LogNormal::new(b, 1.0), [Missing, AtMost(0.0), Missing]), "in row 2, LogNormal has no"),
        (|m, b| m.observe("y", Dirichlet::new(b.exp()), [None; 3]), "cannot be missing or censored"),
    ]);
}

#[test]
fn arguments() {
    assert_refused(&[
        (
            |m, b| m.observe("y", Normal::new(b, [1.0, 0.0, 1.0]), [0.0; 3]),
            "`y`: `sd` of Normal must be finite and above 0, but is 0.0 in row 2",
        ),
        (|m, _| _ = m.param("c", Normal::new(f64::NAN, 1.0)), "`c`: in `mean` of Normal, a number is NaN"),
        (|m, _| _ = m.param("c", Uniform::new(2.0, 1.0)), "`lower` must be below `upper`"),
        (|m, _| _ = m.param("c", standard().between(2.0, 1.0)), "no values from 2.0 to 1.0"),
        (|m, _| _ = m.param("c", Gamma::new(1.0, 1.0).below(-1.0)), "no values from 0.0 to -1.0"),
        (|m, _| _ = m.param("c", Poisson::new(0.0).above(1)), "probability 0 within its bounds"),
        (|m, _| _ = m.param("c", Poisson::new(1.0).above(0.5)), "must be a whole number"),
        (|m, _| _ = m.param("c", BetaBinomial::new(5, 1.0, 1.0).above(1)), "has no log CDF"),
        (|m, _| _ = m.param("c", Dirichlet::new([1.0; 2]).above(0.1)), "cannot be bounded or ordered"),
        (|m, _| _ = m.params("c", 2, Poisson::new(1.0).ordered()), "cannot be ordered"),
        (|m, _| _ = m.param("c", standard().above([0.0, f64::NEG_INFINITY])), "must be finite for all"),
        (|m, _| _ = m.param("c", Multinomial::new(2, [0.5; 2])), "cannot be the prior of a parameter"),
        (|m, _| _ = m.param("c", Mixture::new([0.5; 2], [PointMass::new(0.0), standard()])), "point mass"),
        (|m, _| m.observe("y", Mixture::new([0.5; 2], [Poisson::new(1.0), standard()]), 0.0), "all discrete or all"),
        (|m, b| m.observe("y", Binomial::new(b.exp(), 0.5), [0; 3]), "depends on a continuous quantity"),
        (|m, _| m.observe("y", Categorical::new([0.5, 0.6]), 0), "`p` of Categorical must sum to 1"),
        (|m, b| m.observe("y", Categorical::new(b.exp()), 0), "`y`: `p` of Categorical must sum to 1"),
        (|m, _| m.observe("y", OrderedLogistic::new(0.0, [1.0, 0.0]), 0), "must be rising, but is 0.0 in row 2"),
        (|m, _| _ = m.param("S", Wishart::new(1.0, DMatrix::identity(3, 3))), "`dof` of Wishart must be above 2"),
        (
            |m, _| m.observe("y", MultivariateNormal::new(0.0, m.param("L", LkjCholesky::new(2, 1.0))), [0.0; 2]),
            "`covariance` of MultivariateNormal is not symmetric",
        ),
        (
            |m, _| m.observe("y", MultivariateNormal::from_cholesky(0.0, m.param("C", Lkj::new(2, 1.0))), [0.0; 2]),
            "`factor` of MultivariateNormal must be 0 above its diagonal",
        ),
        (|m, _| m.predict("y", Flat::new()), "cannot be drawn from"),
        (|m, b| m.add_prior("t", Normal::new(0.0, -1.0).log_density(b)), "`t`: `sd` of Normal must be"),
    ]);
}

#[test]
fn the_first_mistake_is_the_one_reported() {
    assert_refused(&[(
        |m, _| {
            let sigma = m.param("sigma", HalfNormal::new(-1.0));
            m.observe("y", Normal::new(0.0, sigma), f64::NAN);
        },
        "`sigma`: `scale` of HalfNormal",
    )]);
}

#[test]
fn a_panic_or_a_foreign_expression_is_an_error() {
    assert_refused(&[(|_, _| panic!("out of ideas"), "the model panicked: out of ideas")]);
    let outside = Normal::new([0.0, 1.0], 1.0);
    assert!(Model::build(|m| _ = m.param("x", outside)).unwrap_err().to_string().contains("outside this build"));
}
