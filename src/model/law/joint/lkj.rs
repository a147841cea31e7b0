//! The LKJ distribution of correlation matrices, and of their Cholesky factors.

use priorwise_samplers::{Shape, Stream, Support};

use super::{Event, Extent, Joint, Rank, Rule, log_determinant};
use crate::compiler::Expr;
use crate::distributions;
use crate::distributions::Domain;
use crate::distributions::multivariate::lkj;
use crate::error::Result;
use crate::model::law::Distribution;
use crate::model::law::density::log_jacobian;

/// The lower Cholesky factor of an [`Lkj`] correlation matrix.
#[derive(Clone, Copy, Debug)]
pub struct LkjCholesky;

impl LkjCholesky {
    /// Over factors of `size` rows and columns.
    pub fn new(size: usize, eta: impl Into<Expr>) -> Distribution {
        Distribution::joint(CorrelationFactor(size), [eta.into()])
    }
}

/// [`distributions::Lkj`] within a model: a correlation matrix.
///
/// A parameter `name` with this prior is sampled as its factor, `name_cholesky`, and recorded.
#[derive(Clone, Copy, Debug)]
pub struct Lkj;

impl Lkj {
    /// Over matrices of `size` rows and columns.
    pub fn new(size: usize, eta: impl Into<Expr>) -> Distribution {
        LkjCholesky::new(size, eta).outer_square()
    }
}

/// The distribution of [`LkjCholesky`], with its size.
struct CorrelationFactor(usize);

impl Joint for CorrelationFactor {
    fn name(&self) -> &'static str {
        "Lkj"
    }

    fn rank(&self) -> Rank {
        Rank::Whole
    }

    fn arguments(&self) -> &[(&'static str, Extent, Rule)] {
        &[("eta", Extent::Event, Rule::Within(Domain::Positive))]
    }

    fn support(&self, _: &[Shape]) -> Support {
        Support::CholeskyCorrelation
    }

    fn log_density(&self, x: Expr, arguments: &[Expr]) -> Expr {
        lkj::log_density(self.0, arguments[0], log_determinant(x)) + log_jacobian(Support::CholeskyCorrelation, x)
    }

    fn draw(&self, event: Event<'_>, rng: &mut Stream, value: &mut [f64]) -> Result<()> {
        value.copy_from_slice(distributions::Lkj::new(self.0, event.number(0))?.draw_cholesky(rng).as_slice());
        Ok(())
    }

    fn shape(&self, _: &[Shape]) -> Option<Shape> {
        Some(Shape::Matrix(self.0, self.0))
    }
}
