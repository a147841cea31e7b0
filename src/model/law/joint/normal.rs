//! The multivariate normal distribution.

use priorwise_samplers::{Shape, Stream, Support};

use super::{Event, Extent, Joint, Rank, Rule, log_determinant};
use crate::compiler::Expr;
use crate::distributions::Domain;
use crate::distributions::multivariate::factor::draw_normal;
use crate::distributions::multivariate::normal;
use crate::error::Result;
use crate::model::law::Distribution;
use crate::model::law::layout::{for_each_row, width};

/// A normal vector, or a matrix whose rows are independent normal vectors.
///
/// The density is `exp(-(x - mean)' S⁻¹ (x - mean) / 2) / sqrt(det(2π S))` for the covariance `S`.
#[derive(Clone, Copy, Debug)]
pub struct MultivariateNormal;

impl MultivariateNormal {
    /// `mean` is one number for all elements, one vector, or a matrix of rows.
    pub fn new(mean: impl Into<Expr>, covariance: impl Into<Expr>) -> Distribution {
        let covariance = covariance.into();
        Distribution::joint(
            NormalVector { has_covariance: true, is_by_point: false },
            [mean.into(), covariance, covariance.cholesky()],
        )
    }

    /// By the lower Cholesky factor of the covariance.
    pub fn from_cholesky(mean: impl Into<Expr>, factor: impl Into<Expr>) -> Distribution {
        Distribution::joint(NormalVector { has_covariance: false, is_by_point: false }, [mean.into(), factor.into()])
    }
}

/// The mean comes first among the arguments, and the factor last.
pub(crate) struct NormalVector {
    has_covariance: bool,
    /// Whether each element of an observed vector is an observation.
    pub is_by_point: bool,
}

impl NormalVector {
    /// About 0, with each element an observation.
    pub fn by_point(factor: Expr) -> Distribution {
        Distribution::joint(Self { has_covariance: false, is_by_point: true }, [0.0.into(), factor])
    }

    /// The log density of each element given the others (Rasmussen and Williams, 2006, equation 5.12).
    pub fn conditionals(factor: Expr, x: Expr) -> Expr {
        let inverse = factor.solve_lower(Expr::from(vec![1.0; x.len()]).diagonal_matrix());
        let (precisions, pulls) =
            (inverse.square().column_sums(), factor.solve_lower_transposed(factor.solve_lower(x)));
        normal::log_density(1, pulls.square() / precisions, -precisions.ln())
    }

    /// The log density of each element that is not `given`, given those alone. The others have 0.
    pub fn given_some(factor: Expr, x: Expr, given: &[usize]) -> Expr {
        let others = Vec::from_iter((0..x.len()).filter(|at| given.binary_search(at).is_err()));
        let [known, unknown] = [given, &others].map(|points| factor.gather_rows(points));
        let (mut errors, mut variances) = (x.gather(&others), unknown.square().row_sums());
        if !given.is_empty() {
            let own = known.matmul(known.transpose()).cholesky();
            let weights = own.solve_lower(known.matmul(unknown.transpose()));
            errors -= weights.transpose().matmul(own.solve_lower(x.gather(given)));
            variances -= weights.square().column_sums();
        }
        normal::log_density(1, errors.square() / variances, variances.ln()).group_sums(&others, x.len())
    }

    /// The marginal distribution of the elements at `points`, about 0.
    pub fn of_points(factor: Expr, points: &[usize]) -> Distribution {
        let rows = factor.gather_rows(points);
        Self::by_point(rows.matmul(rows.transpose()).cholesky())
    }
}

impl Joint for NormalVector {
    fn name(&self) -> &'static str {
        "MultivariateNormal"
    }

    fn rank(&self) -> Rank {
        Rank::Row
    }

    fn arguments(&self) -> &[(&'static str, Extent, Rule)] {
        const MEAN: (&str, Extent, Rule) = ("mean", Extent::Element, Rule::Within(Domain::Real));
        match self.has_covariance {
            true => {
                &[MEAN, ("covariance", Extent::Square, Rule::Symmetric), ("covariance", Extent::Square, Rule::Definite)]
            }
            false => &[MEAN, ("factor", Extent::Square, Rule::Factor)],
        }
    }

    fn support(&self, _: &[Shape]) -> Support {
        Support::Real
    }

    fn log_density(&self, x: Expr, arguments: &[Expr]) -> Expr {
        let (offset, factor) = (x - for_each_row(arguments[0], x), arguments[arguments.len() - 1]);
        let distance = match x.shape() {
            Shape::Matrix(..) => factor.solve_lower(offset.transpose()).square().column_sums(),
            _ => factor.solve_lower(offset).square().sum(),
        };
        normal::log_density(width(x.shape()), distance, log_determinant(factor))
    }

    fn draw(&self, event: Event<'_>, rng: &mut Stream, value: &mut [f64]) -> Result<()> {
        value.copy_from_slice(&draw_normal(&event.matrix(self.arguments().len() - 1), &event.row(0), 1.0, rng));
        Ok(())
    }

    fn mean(&self, event: Event<'_>, mean: &mut [f64]) -> Result<()> {
        mean.copy_from_slice(&event.row(0));
        Ok(())
    }
}
