//! Exact draws of a whole Markov chain of states, by forward filtering and backward sampling.

use priorwise_samplers::error::Result;
use priorwise_samplers::space::Parameter;
use priorwise_samplers::{InferenceError, Stream};

use super::colouring::of_terms;
use super::formula::{Formula, Memory};
use super::table::{MOST_STATES, in_each_state, states};
use super::update::{Move, Rule};
use crate::model::law::SumOverPaths;
use crate::model::law::joint::markov::Markov;
use crate::model::statement::Role;
use crate::model::terms::{Density, Term};
use crate::model::{Expr, Primitive};

pub(super) struct Paths {
    parameter: Parameter,
    courses: Vec<Vec<usize>>,
    sum: SumOverPaths,
    /// The arguments of the sum end to end, and their lengths.
    arguments: (Formula, [usize; 3]),
}

/// The terms that read a parameter, without those of its own prior if that is a Markov chain. Also the position of
/// that statement.
pub(super) fn emitting<'a>(density: &'a Density<'_>, index: usize) -> (Vec<&'a Term>, Option<usize>) {
    let own = density.model.statements.iter().position(|statement| {
        statement.role == Role::Parameter(index)
            && statement.law.as_ref().is_some_and(|law| law.as_joint::<Markov>().is_some())
    });
    let mut terms = density.touching(&[index]);
    terms.retain(|term| Some(term.statement) != own);
    (terms, own)
}

impl Paths {
    /// If the parameter's prior is a Markov chain, and no other row reads two of its steps.
    pub fn find(density: &Density<'_>, index: usize) -> Option<Self> {
        Self::with_sum(density, index).map(|found| found.0)
    }

    /// [`find`](Self::find), with the log of the sum over all paths.
    pub fn with_sum(density: &Density<'_>, index: usize) -> Option<(Self, Expr)> {
        let (parameter, (terms, own)) = (density.parameter(index).clone(), emitting(density, index));
        let law = density.model.statements[own.filter(|_| states(&parameter) <= MOST_STATES)?].law.as_ref()?.traced();
        let (markov, chain) = (law.as_joint::<Markov>()?, [law.argument(0), law.argument(1)]);
        let [prior, likelihood] = of_terms(density, &terms, index, [0, 1])?;
        let [(sum, of_prior), (_, [.., of_likelihood]), (_, of_both)] = [prior, likelihood, prior + likelihood]
            .map(|part| markov.paths(chain, Expr::concat(in_each_state(density, part, index))));
        let lens = of_prior.map(Expr::len);
        let parts =
            [Expr::concat(of_prior), Expr::concat([Expr::from(0.0).broadcast(lens[0] + lens[1]), of_likelihood])];
        let (arguments, total) =
            ((Formula::values(density, parts, lens.iter().sum()), lens), Expr::apply(sum.clone(), of_both));
        Some((Self { courses: markov.courses(parameter.shape.len()), parameter, sum, arguments }, total))
    }

    /// One thread's draws into the unconstrained vector, which return the log probability of the path.
    pub fn drawer(&self) -> impl FnMut(&mut [f64], f64, &mut Stream) -> Result<f64> + Send {
        let Self { parameter: Parameter { name, unconstrained, .. }, courses, sum, arguments: (formula, lens) } = self;
        let (mut memory, mut values) = (Memory::default(), vec![0.0; formula.len()]);
        let mut scratch = vec![0.0; sum.scratch_len()];
        move |x, weight, rng| {
            formula.evaluate(&mut memory, x, weight, &mut values);
            let (mut rest, path) = (&values[..], &mut x[unconstrained.clone()]);
            let arguments = lens.map(|len| rest.split_off(..len).unwrap_or_default());
            let mut log_probability = 0.0;
            for ((trellis, scratch), steps) in sum.trellises(arguments, &mut scratch).zip(courses) {
                if !trellis.log_likelihood(scratch).is_finite() {
                    return Err(InferenceError::InvalidModel(format!("no path of `{name}` has a finite density")));
                }
                log_probability +=
                    trellis.draw_path(scratch, rng, |at, state| path[steps[at]] = f64::from(state as u32));
            }
            Ok(log_probability)
        }
    }
}

impl Rule for Paths {
    fn describe(&self) -> String {
        "exact draw of the whole path".into()
    }

    fn start(&self) -> Result<Box<dyn Move + '_>> {
        let mut draw = self.drawer();
        Ok(Box::new(move |x: &mut [f64], weight: f64, rng: &mut Stream| draw(x, weight, rng).map(drop)))
    }
}
