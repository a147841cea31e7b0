//! Linear Gaussian state-space models, from matrices or as sums of parts.

mod filtered;
mod stationary;

use std::ops::Add;

use priorwise_samplers::Shape;

use self::filtered::{Filtered, Subject};
use self::stationary::Stationary;
use super::{Builder, Distribution, Expr};

const MOST_STATES: usize = 500;

/// States that move by `x[t + 1] = transition x[t] + shocks × noise`, and are seen as
/// `y[t] = mean + design x[t] + noise`.
/// A Kalman filter integrates them out. `a + b` has the states of both, and is seen as their sum.
///
/// ```
/// use priorwise::model::*;
/// let y = [Some(0.3), Some(1.1), None, Some(0.2), Some(-0.8), Some(-0.4), None, None];
/// let model = Model::build(|m| {
///     let [ar, ma] = ["ar", "ma"].map(|name| m.param(name, Uniform::new(-1.0, 1.0)));
///     let system = StateSpace::arma(ar, ma, m.param("sd", HalfNormal::new(1.0)));
///     system.observe(m, "y", &y);
///     m.predict("completed", system.completed(&y));
/// })?;
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct StateSpace {
    transition: Expr,
    /// The covariance of a step.
    shocks: Expr,
    /// Steps x series x states, with one step if it serves all.
    design: Expr,
    /// The mean and the covariance of the first state, unless they are the stationary ones.
    start: Option<[Expr; 2]>,
    /// Of the observations.
    mean: Expr,
    variance: Expr,
    /// All that were given, which must not be negative.
    sds: Expr,
}

fn vector(values: impl Into<Expr>) -> Expr {
    Expr::concat([values.into()]).bare()
}

fn zeros(shape: impl Into<Shape>) -> Expr {
    Expr::from(0.0).broadcast(shape.into())
}

/// A matrix of data.
fn pattern(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Expr {
    Expr::from(Vec::from_iter((0..rows * columns).map(|at| entry(at % rows, at / rows)))).reshape((rows, columns))
}

/// `value` if `is_sound`, and otherwise a mistake.
fn provided(is_sound: bool, value: impl FnOnce() -> Expr, given: Expr, reason: impl FnOnce() -> String) -> Expr {
    match given.fault() {
        None if is_sound => value(),
        fault => Expr::invalid(fault.unwrap_or_else(|| format!("in a state space, {}", reason()))),
    }
}

/// The covariance of independent values with these sds, or of a matrix times standard normal ones.
fn covariance(states: usize, spread: Expr, name: &str) -> Expr {
    let (shape, is_matrix) = (spread.shape(), spread.shape().rank() == 2);
    let square = || match is_matrix {
        true => spread.bare().matmul(spread.bare().transpose()),
        false => {
            zeros((states, states)).add_diagonal(if shape.len() == 1 { spread.at(0) } else { spread.bare() }.square())
        }
    };
    let fits = if is_matrix { shape.rows() == states } else { shape.rank() < 2 && [1, states].contains(&shape.len()) };
    provided(fits, square, spread, || format!("{name} are a {shape}, but there are {states} states"))
}

fn first_only(states: usize) -> Expr {
    vector(pattern(states, 1, |row, _| f64::from(row == 0)))
}

impl StateSpace {
    /// `shocks` are an sd for each state, or a matrix with a row for each state and a column for each standard normal
    /// shock. `design` is a vector for one series, a matrix with a row for each series, or an array of steps x series x
    /// states. Unless a [`start`](Self::start) is given, the states are stationary.
    pub fn new(transition: impl Into<Expr>, shocks: impl Into<Expr>, design: impl Into<Expr>) -> Self {
        let (transition, design) = (transition.into().bare(), design.into().bare());
        let (shape, extents) = (transition.shape(), design.shape().extents());
        let is_square =
            shape.rank() <= 2 && shape.rows() == shape.columns() && (1..=MOST_STATES).contains(&shape.rows());
        let states = if is_square { shape.rows() } else { 1 };
        let transition = provided(
            is_square,
            || transition.reshape((states, states)),
            transition,
            || format!("the transition is a {shape}, but must be a square matrix of 1 to {MOST_STATES} states"),
        );
        let axis = |back: usize| extents.iter().rev().nth(back).copied().unwrap_or(1);
        let fits = extents.len() <= 3 && axis(0) == states && !design.is_empty();
        let design = provided(
            fits,
            || design.reshape((axis(2), axis(1), states)),
            design,
            || format!("the design is a {}, but its last axis must have the {states} states", design.shape()),
        );
        let (spread, zero) = (shocks.into(), Expr::from(0.0));
        let shocks = covariance(states, spread, "the shocks");
        Self { transition, shocks, design, start: None, mean: zero, variance: zero, sds: zero }.having(spread)
    }

    /// A level that walks, or with vectors of two a level and its slope, and so on. The arguments are of the first
    /// states, and of each state's steps.
    pub fn trend(first_mean: impl Into<Expr>, first_sd: impl Into<Expr>, sd: impl Into<Expr>) -> Self {
        let [first_mean, first_sd, sd] = [vector(first_mean), vector(first_sd), vector(sd)];
        let states = first_mean.len().max(first_sd.len()).max(sd.len()).min(MOST_STATES + 1);
        let transition = pattern(states, states, |row, column| f64::from(column == row || column == row + 1));
        Self::new(transition, sd, first_only(states)).start(first_mean, first_sd)
    }

    /// The pattern of [`Seasonal`](super::Seasonal). Its first state is the present effect.
    pub fn season(period: usize, first_sd: impl Into<Expr>, sd: impl Into<Expr>) -> Self {
        let (is_sound, sd) = ((2..=MOST_STATES).contains(&period), sd.into());
        let sd =
            provided(is_sound, || sd, sd, || format!("the period is {period}, but must be from 2 to {MOST_STATES}"));
        let states = period.clamp(2, MOST_STATES) - 1;
        let transition =
            pattern(states, states, |row, column| if row + 1 == states { -1.0 } else { f64::from(column == row + 1) });
        let shocks = pattern(states, 1, |row, _| f64::from(row + 1 == states)) * sd;
        Self::new(transition, shocks, first_only(states)).start(0.0, first_sd).having(sd)
    }

    /// Coefficients for the columns of `predictors`, which start about 0 and walk with steps of this `sd`. That may be
    /// 0.
    pub fn regression(predictors: impl Into<Expr>, first_sd: impl Into<Expr>, sd: impl Into<Expr>) -> Self {
        let predictors = predictors.into().bare();
        let (steps, states) = (predictors.shape().rows(), predictors.shape().columns());
        let order = states.min(MOST_STATES + 1);
        let identity = pattern(order, order, |row, column| f64::from(row == column));
        Self::new(identity, sd, predictors.reshape((steps, 1, states))).start(0.0, first_sd)
    }

    /// The stationary series `y[t] = Σ ar[k] y[t - 1 - k] + e[t] + Σ ma[k] e[t - 1 - k]`, whose shocks `e` have this
    /// `sd`. Either list may be empty. [`Autoregressive::coefficients`](super::Autoregressive::coefficients) keeps `ar`
    /// stationary.
    pub fn arma(ar: impl Into<Expr>, ma: impl Into<Expr>, sd: impl Into<Expr>) -> Self {
        let (ar, ma) = (vector(ar), Expr::concat([1.0.into(), vector(ma)]));
        let states = ar.len().max(ma.len()).min(MOST_STATES + 1);
        let padded = |values: Expr| Expr::concat([values, zeros(states)]).slice(..states);
        let shifts = pattern(states, states - 1, |row, column| f64::from(row == column));
        let transition = Expr::concat([padded(ar), shifts]).reshape((states, states));
        let sd = sd.into();
        Self::new(transition, (padded(ma) * sd).reshape((states, 1)), first_only(states)).having(sd)
    }

    /// The first state is normal with this mean. `sd` has the form of the shocks.
    pub fn start(self, mean: impl Into<Expr>, sd: impl Into<Expr>) -> Self {
        let (mean, sd, states) = (vector(mean), sd.into(), self.order());
        let spread = || mean.gather(&Vec::from_iter((0..states).map(|state| state % mean.len())));
        let mean = provided([1, states].contains(&mean.len()), spread, mean, || {
            format!("there are {} first means for {states} states", mean.len())
        });
        Self { start: Some([mean, covariance(states, sd, "the first sds")]), ..self }.having(sd)
    }

    /// Adds independent noise of this sd to the observations. It broadcasts to the steps, or to steps x series.
    pub fn with_noise(self, sd: impl Into<Expr>) -> Self {
        let sd = sd.into();
        Self { variance: self.variance + sd.square(), sds: Expr::concat([self.sds, sd]), ..self }
    }

    /// Adds this to the mean of the observations. It broadcasts as the noise does.
    pub fn with_mean(self, mean: impl Into<Expr>) -> Self {
        Self { mean: self.mean + mean.into(), ..self }
    }

    /// Adds the likelihood of `y`, which counts as one observation. It holds numbers or `Option`s, for one series after
    /// another.
    pub fn observe<T: Copy + Into<Option<f64>>>(&self, m: &Builder, name: &str, y: &[T]) {
        m.observe(name, self.distribution(Subject::Known, y), Vec::from_iter(y.iter().filter_map(|&it| it.into())));
    }

    /// The smoothed states given `y`, as steps x states, to `predict`.
    pub fn states<T: Copy + Into<Option<f64>>>(&self, y: &[T]) -> Distribution {
        self.distribution(Subject::States, y)
    }

    /// `y` with its missing values drawn given the others, to `predict`. Those at its end are forecasts.
    pub fn completed<T: Copy + Into<Option<f64>>>(&self, y: &[T]) -> Distribution {
        self.distribution(Subject::Completed, y)
    }

    /// Notes sds, unless they are a matrix of loadings.
    fn having(self, spread: Expr) -> Self {
        if spread.shape().rank() == 2 { self } else { Self { sds: Expr::concat([self.sds, spread]), ..self } }
    }

    fn order(&self) -> usize {
        self.transition.shape().rows()
    }

    /// The steps and the series of the design.
    fn extents(&self) -> [usize; 2] {
        let extents = self.design.shape().extents();
        [0, 1].map(|axis| extents.get(axis).copied().unwrap_or(1))
    }

    fn first(&self) -> [Expr; 2] {
        self.start.unwrap_or_else(|| [zeros(self.order()), Expr::apply(Stationary, [self.transition, self.shocks])])
    }

    fn distribution<T: Copy + Into<Option<f64>>>(&self, subject: Subject, y: &[T]) -> Distribution {
        let (y, [designed, series]) = (Vec::from_iter(y.iter().map(|&it| it.into())), self.extents());
        let (steps, [mean, covariance]) = (y.len() / series, self.first());
        let unsound = y.iter().position(|value: &Option<f64>| value.is_some_and(|it| !it.is_finite()));
        let mistake = if let Some(row) = unsound {
            Some(format!("the value in row {} is not finite; write `None` for a missing one", row + 1))
        } else if steps * series != y.len() || ![1, steps].contains(&designed) {
            let of_steps = if designed > 1 { format!(" of {designed} steps") } else { String::new() };
            Some(format!("there are {} values for {series} series{of_steps}", y.len()))
        } else {
            (matches!(subject, Subject::Known) && y.iter().all(Option::is_none) || steps == 0)
                .then(|| "no value is known".into())
        };
        let shape = if series == 1 { Shape::Vector(steps) } else { Shape::Matrix(steps, series) };
        let [variances, means] = [self.variance, self.mean].map(|it| vector(it.broadcast(shape)));
        let design = self.design.reshape((designed * series, self.order())).transpose();
        let arguments = [self.transition, self.shocks, design, mean, covariance, variances, means, vector(self.sds)];
        match arguments.iter().find_map(|it| it.fault()).or(mistake.map(|it| format!("in a state space, {it}"))) {
            Some(fault) => Distribution::refused(fault),
            None => Distribution::joint(Filtered::new(subject, y, shape, designed, self.order()), arguments),
        }
    }
}

impl Add for StateSpace {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (a, b) = (self.order(), other.order());
        let diagonal = |first: Expr, second: Expr| {
            let place = |at: usize| match (at % (a + b), at / (a + b)) {
                (row, column) if row < a && column < a => 1 + row + a * column,
                (row, column) if row >= a && column >= a => 1 + a * a + (row - a) + b * (column - a),
                _ => 0,
            };
            let blocks = Expr::concat([0.0.into(), first, second]);
            let whole = || blocks.gather(&Vec::from_iter((0..(a + b).pow(2)).map(place))).reshape((a + b, a + b));
            provided(a + b <= MOST_STATES, whole, blocks, || format!("there are over {MOST_STATES} states"))
        };
        let ([steps, series], [other_steps, other_series]) = (self.extents(), other.extents());
        let fits = series == other_series && (steps == other_steps || steps.min(other_steps) == 1);
        let most = steps.max(other_steps);
        let designs = || {
            let each = [self, other].map(|it| it.design.broadcast((most, series, it.order())));
            Expr::concat(each).reshape((most, series, a + b))
        };
        let design = provided(fits, designs, Expr::concat([self.design, other.design]), || {
            format!("parts with designs of {} and {} cannot be added", self.design.shape(), other.design.shape())
        });
        let (first, second) = (self.first(), other.first());
        Self {
            transition: diagonal(self.transition, other.transition),
            shocks: diagonal(self.shocks, other.shocks),
            design,
            start: Some([Expr::concat([first[0], second[0]]), diagonal(first[1], second[1])]),
            mean: self.mean + other.mean,
            variance: self.variance + other.variance,
            sds: Expr::concat([self.sds, other.sds]),
        }
    }
}
