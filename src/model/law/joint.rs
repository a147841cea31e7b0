//! The constructors of every distribution that is not a univariate family.

#![expect(clippy::new_ret_no_self, reason = "one type for all distributions lets them mix")]

use super::{Argument, Distribution, Extent, Kind, Rule};
use crate::distributions::Domain;
use crate::model::Expr;

fn probabilities(name: &'static str, value: Expr) -> Argument<Expr> {
    Argument::new(name, value, Extent::Row, Rule::Simplex)
}

/// A positive definite matrix, followed by its Cholesky factor.
fn with_factor(first: Argument<Expr>, name: &'static str, matrix: Expr) -> Vec<Argument<Expr>> {
    let square = |value, rule| Argument::new(name, value, Extent::Square, rule);
    vec![first, square(matrix, Rule::Symmetric), square(matrix.cholesky(), Rule::Definite)]
}

fn outer_square(factor: Distribution) -> Distribution {
    Distribution::composite(Kind::OuterSquare, Vec::new(), [factor])
}

/// The improper prior whose log density is 0. Bound it with [`Distribution::between`] and its kin.
///
/// It is never normalised, so bounds that depend on other parameters make it jointly flat. A model
/// that has one has no prior draws and no evidence.
#[derive(Clone, Copy, Debug)]
pub struct Flat;

impl Flat {
    /// Flat on the whole line.
    pub fn new() -> Distribution {
        Distribution::simple(Kind::Flat, Vec::new())
    }
}

/// One certain value: the zeros of a zero-inflated or hurdle [`Mixture`].
#[derive(Clone, Copy, Debug)]
pub struct PointMass;

impl PointMass {
    /// All the probability at `value`.
    pub fn new(value: f64) -> Distribution {
        Distribution::simple(Kind::PointMass, vec![Argument::each("value", value.into(), Domain::Real)])
    }
}

/// A weighted choice among distributions, with the choice summed out.
#[derive(Clone, Copy, Debug)]
pub struct Mixture;

impl Mixture {
    /// `weights` sum to 1. They are one vector, or a matrix with a row for each value.
    pub fn new(weights: impl Into<Expr>, components: impl IntoIterator<Item = Distribution>) -> Distribution {
        Distribution::composite(Kind::Mixture, vec![probabilities("weights", weights.into())], components)
    }
}

/// A sequence whose hidden states follow a Markov chain, with the states summed out.
///
/// The whole sequence is one observation.
#[derive(Clone, Copy, Debug)]
pub struct HiddenMarkov;

impl HiddenMarkov {
    /// `initial` gives the probability of each state at the first step, row `i` of `transition`
    /// that of each move from state `i`, and `emissions` the distribution of a value in each state.
    pub fn new(
        initial: impl Into<Expr>,
        transition: impl Into<Expr>,
        emissions: impl IntoIterator<Item = Distribution>,
    ) -> Distribution {
        let transition = Argument::new("transition", transition.into(), Extent::Square, Rule::Simplex);
        Distribution::composite(
            Kind::HiddenMarkov,
            vec![probabilities("initial", initial.into()), transition],
            emissions,
        )
    }
}

/// One of the categories `0..k`.
#[derive(Clone, Copy, Debug)]
pub struct Categorical;

impl Categorical {
    /// `p` sums to 1. It is one vector, or a matrix with a row for each value.
    pub fn new(p: impl Into<Expr>) -> Distribution {
        Distribution::simple(Kind::Categorical, vec![probabilities("p", p.into())])
    }
}

/// One of the categories `0..k`, with the probabilities `softmax(logits)`.
#[derive(Clone, Copy, Debug)]
pub struct CategoricalLogit;

impl CategoricalLogit {
    /// `logits` is one vector, or a matrix with a row for each value.
    pub fn new(logits: impl Into<Expr>) -> Distribution {
        let logits = Argument::new("logits", logits.into(), Extent::Row, Rule::Extended);
        Distribution::simple(Kind::CategoricalLogit, vec![logits])
    }
}

/// One of the ordered categories `0..=k`, with `P(X <= j) = logistic(cutpoints[j] - predictor)`.
#[derive(Clone, Copy, Debug)]
pub struct OrderedLogistic;

impl OrderedLogistic {
    /// `cutpoints` is a rising vector of `k` numbers.
    pub fn new(predictor: impl Into<Expr>, cutpoints: impl Into<Expr>) -> Distribution {
        let predictor = Argument::each("predictor", predictor.into(), Domain::Real);
        let cutpoints = Argument::new("cutpoints", cutpoints.into(), Extent::List, Rule::Rising);
        Distribution::simple(Kind::OrderedLogistic, vec![predictor, cutpoints])
    }
}

/// Probabilities that sum to 1: a vector, or each row of a matrix.
#[derive(Clone, Copy, Debug)]
pub struct Dirichlet;

impl Dirichlet {
    /// `concentrations` is one number for all elements, one vector, or a matrix of rows.
    pub fn new(concentrations: impl Into<Expr>) -> Distribution {
        let positive = Rule::Within(Domain::Positive);
        let concentrations = Argument::new("concentrations", concentrations.into(), Extent::Row, positive);
        Distribution::simple(Kind::Dirichlet, vec![concentrations])
    }
}

/// How often each category comes up: a vector of counts, or each row of a matrix.
#[derive(Clone, Copy, Debug)]
pub struct Multinomial;

impl Multinomial {
    /// `trials` is the sum of the counts. Each argument is shared, or given for each row.
    pub fn new(trials: impl Into<Expr>, p: impl Into<Expr>) -> Distribution {
        let trials = Argument::each("trials", trials.into(), Domain::Count);
        Distribution::simple(Kind::Multinomial, vec![trials, probabilities("p", p.into())])
    }
}

/// A normal vector, or a matrix whose rows are independent normal vectors.
#[derive(Clone, Copy, Debug)]
pub struct MultivariateNormal;

impl MultivariateNormal {
    /// `mean` is one number for all elements, one vector, or a matrix of rows.
    pub fn new(mean: impl Into<Expr>, covariance: impl Into<Expr>) -> Distribution {
        let arguments = with_factor(Self::mean(mean.into()), "covariance", covariance.into());
        Distribution::simple(Kind::MultivariateNormal, arguments)
    }

    /// By the lower Cholesky factor of the covariance.
    pub fn from_cholesky(mean: impl Into<Expr>, factor: impl Into<Expr>) -> Distribution {
        let factor = Argument::new("factor", factor.into(), Extent::Square, Rule::Factor);
        Distribution::simple(Kind::MultivariateNormal, vec![Self::mean(mean.into()), factor])
    }

    fn mean(value: Expr) -> Argument<Expr> {
        Argument::new("mean", value, Extent::Row, Rule::Within(Domain::Real))
    }
}

/// The lower Cholesky factor of an [`Lkj`] correlation matrix.
#[derive(Clone, Copy, Debug)]
pub struct LkjCholesky;

impl LkjCholesky {
    /// Over factors of `size` rows and columns.
    pub fn new(size: usize, eta: impl Into<Expr>) -> Distribution {
        Distribution::simple(Kind::Lkj(size), vec![Argument::each("eta", eta.into(), Domain::Positive)])
    }
}

/// [`distributions::Lkj`](crate::distributions::Lkj) within a model: a correlation matrix.
///
/// A parameter `name` with this prior is sampled as its factor, `name_cholesky`, and recorded.
#[derive(Clone, Copy, Debug)]
pub struct Lkj;

impl Lkj {
    /// Over matrices of `size` rows and columns.
    pub fn new(size: usize, eta: impl Into<Expr>) -> Distribution {
        outer_square(LkjCholesky::new(size, eta))
    }
}

macro_rules! wisharts {
    ($($name:ident and $cholesky:ident;)+) => {$(
        #[doc = concat!("The lower Cholesky factor of a matrix from [`", stringify!($name), "`].")]
        #[derive(Clone, Copy, Debug)]
        pub struct $cholesky;

        impl $cholesky {
            /// `dof` is above the size of `scale` less 1, and `scale` is positive definite.
            pub fn new(dof: impl Into<Expr>, scale: impl Into<Expr>) -> Distribution {
                let dof = Argument::each("dof", dof.into(), Domain::Positive);
                Distribution::simple(Kind::$name, with_factor(dof, "scale", scale.into()))
            }
        }

        #[doc = concat!(
            "[`distributions::", stringify!($name), "`](crate::distributions::", stringify!($name), ") within a model."
        )]
        ///
        /// A parameter `name` with this prior is sampled as its factor, `name_cholesky`, and recorded.
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl $name {
            /// `dof` is above the size of `scale` less 1, and `scale` is positive definite.
            pub fn new(dof: impl Into<Expr>, scale: impl Into<Expr>) -> Distribution {
                outer_square($cholesky::new(dof, scale))
            }
        }
    )+};
}

wisharts! {
    Wishart and WishartCholesky;
    InverseWishart and InverseWishartCholesky;
}
