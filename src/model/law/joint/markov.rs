//! Sequences of categories, each of which depends on the one before it.

use priorwise_samplers::random::draw_weighted;
use priorwise_samplers::{Shape, Stream, Support};

use super::{Event, Extent, Joint, Rank, Rule};
use crate::compiler::Expr;
use crate::error::Result;
use crate::model::law::{Distribution, SumOverPaths};

/// A vector of states `0..k` that follows a Markov chain. As a prior it makes a hidden Markov model, whose emissions
/// are any statements that read one step's state in each row.
///
/// ```
/// use priorwise::model::*;
/// let counts = [1, 0, 2, 1, 9, 12, 8, 11, 1, 0];
/// let model = Model::build(|m| {
///     let moves = m.params("moves", (2, 2), Dirichlet::new(2.0));
///     let state = m.params("state", counts.len(), MarkovChain::new([0.5, 0.5], moves));
///     let rate = m.params("rate", 2, LogNormal::new([0.0, 2.0], 0.5));
///     m.observe("count", Poisson::new(rate.lookup(state)), counts);
/// })?;
/// assert!(priorwise::Sampling::new(&model).seed(1).run()?.mean("state[6]")? > 0.95);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct MarkovChain;

impl MarkovChain {
    /// `initial` gives the probability of each state at the first step, and row `i` of `transition` that of each move
    /// from state `i`. An array of steps x states x states has a matrix for the move into each step.
    pub fn new(initial: impl Into<Expr>, transition: impl Into<Expr>) -> Distribution {
        Markov::of(None, initial.into(), transition.into())
    }

    /// An independent chain for each series. `series` has one for each step, and a series takes its steps in order.
    /// `initial` is one vector, or a matrix with a row for each series.
    pub fn for_each(series: &[usize], initial: impl Into<Expr>, transition: impl Into<Expr>) -> Distribution {
        Markov::of(Some(series), initial.into(), transition.into())
    }
}

/// Its arguments are the initial probabilities and the transitions, each a matrix of rows that sum to 1. The first has
/// one row, or one for each step. The second has one for each state, or for each step and state.
pub(crate) struct Markov {
    states: usize,
    /// The steps of each series, if their number is fixed.
    courses: Option<Vec<Vec<usize>>>,
}

impl Markov {
    fn of(series: Option<&[usize]>, initial: Expr, transition: Expr) -> Distribution {
        let (states, extents) = (transition.shape().columns(), transition.shape().extents());
        let initial = match series {
            Some(series) if initial.shape().rank() == 2 => initial.gather_rows(series),
            _ => initial.bare().reshape((1, initial.len())),
        };
        let fits = match extents[..] {
            [from, _] => from == states,
            [steps, from, _] => from == states && series.is_none_or(|series| series.len() == steps),
            _ => false,
        };
        let misfit = format!(
            "MarkovChain has {} initial probabilities and a {} of transitions, but needs a square matrix of that \
             order, or one for each step",
            initial.shape().columns(),
            transition.shape()
        );
        let is_sound = fits && states > 0 && initial.shape().columns() == states;
        if let Some(fault) = initial.fault().or(transition.fault()).or((!is_sound).then_some(misfit)) {
            return Distribution::refused(fault);
        }
        let single = (extents.len() == 3).then(|| vec![0; extents[0]]);
        let courses = series.or(single.as_deref()).map(|series| {
            let mut order = Vec::from_iter(0..series.len());
            order.sort_by_key(|&step| series[step]);
            order.chunk_by(|&a, &b| series[a] == series[b]).map(<[usize]>::to_vec).collect()
        });
        let rows = transition.bare().reshape((transition.len() / states, states));
        Distribution::joint(Self { states, courses }, [initial.bare(), rows])
    }

    /// The steps of each series, of so many in all.
    pub fn courses(&self, len: usize) -> Vec<Vec<usize>> {
        self.courses.clone().unwrap_or_else(|| vec![(0..len).collect()])
    }

    /// The sum over all paths and its arguments, given the log emissions as steps x states.
    pub fn paths(&self, [initial, transition]: [Expr; 2], emissions: Expr) -> (SumOverPaths, [Expr; 3]) {
        let (states, len) = (self.states, emissions.len() / self.states);
        let (courses, varies) = (self.courses(len), transition.len() > states * states);
        // Each of `values` has a row for each step, or one for all.
        let of_steps = |values: Expr, width: usize, count: usize| {
            let rows = values.len() / width;
            let steps = courses.iter().flat_map(|steps| steps.iter().take(count));
            values.gather(&Vec::from_iter(steps.flat_map(|step| (0..width).map(move |at| step % rows + rows * at))))
        };
        let cells = courses
            .iter()
            .flat_map(|steps| (0..states).flat_map(move |state| steps.iter().map(move |step| step + len * state)));
        let arguments = [
            of_steps(initial, states, 1),
            of_steps(transition, states * states, if varies { len } else { 1 }),
            emissions.gather(&Vec::from_iter(cells)),
        ];
        (SumOverPaths { lengths: courses.iter().map(Vec::len).collect(), states, varies }, arguments)
    }
}

impl Joint for Markov {
    fn name(&self) -> &'static str {
        "MarkovChain"
    }

    fn rank(&self) -> Rank {
        Rank::Whole
    }

    fn arguments(&self) -> &[(&'static str, Extent, Rule)] {
        &[("initial", Extent::Matrix, Rule::Simplex), ("transition", Extent::Matrix, Rule::Simplex)]
    }

    fn support(&self, _: &[Shape]) -> Support {
        Support::Integers(0, self.states as i64 - 1)
    }

    fn shape(&self, _: &[Shape]) -> Option<Shape> {
        self.courses.as_ref().map(|courses| courses.iter().map(Vec::len).sum::<usize>().into())
    }

    fn log_density(&self, x: Expr, arguments: &[Expr]) -> Expr {
        if !matches!(x.shape(), Shape::Vector(_)) {
            return Expr::invalid(format!("MarkovChain is of a vector, not of a {}; give its length", x.shape()));
        }
        let courses = self.courses(x.len());
        let firsts = Vec::from_iter(courses.iter().map(|steps| steps[0]));
        let (from, to): (Vec<_>, Vec<_>) = courses.iter().flat_map(|it| it.windows(2)).map(|it| (it[0], it[1])).unzip();
        let total = |table: Expr, width: usize, steps: &[usize], column: Expr| {
            let rows = table.len() / width;
            table.ln().lookup(column * rows + Vec::from_iter(steps.iter().map(|step| step % rows))).sum()
        };
        total(arguments[0], self.states, &firsts, x.gather(&firsts))
            + total(arguments[1], self.states.pow(2), &to, x.gather(&from) + x.gather(&to) * self.states)
    }

    fn draw(&self, event: Event<'_>, rng: &mut Stream, value: &mut [f64]) -> Result<()> {
        let [initial, transition] = [0, 1].map(|position| event.matrix(position));
        let matrices = transition.nrows() / self.states;
        for steps in self.courses(value.len()) {
            let mut state = None;
            for step in steps {
                let row = match state {
                    None => initial.row(step % initial.nrows()),
                    Some(from) => transition.row(step % matrices + matrices * from),
                };
                value[step] = *state.insert(draw_weighted(row.iter().copied(), row.sum(), rng)) as f64;
            }
        }
        Ok(())
    }
}
