//! Functions that bring their own derivatives.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Index;
use std::sync::Arc;

use priorwise_samplers::Shape;

/// The most arguments of a [`Primitive`].
pub(crate) const MOST_ARGUMENTS: usize = 64;

/// A function of your own with its derivative, for [`Expr::apply`](crate::model::Expr::apply).
///
/// Matrices are stored by column. To take another function as an argument, hold a
/// [`Subgraph`](crate::model::Subgraph).
///
/// ```
/// use priorwise::model::*;
/// use priorwise::Shape;
///
/// struct Hypotenuse;
///
/// impl Primitive for Hypotenuse {
///     fn shape(&self, _: &[Shape]) -> Result<Shape, String> {
///         Ok(Shape::Scalar)
///     }
///     fn forward(&self, sides: Arguments<'_>, output: &mut [f64], _: &mut [f64]) -> Result<(), String> {
///         output[0] = sides[0][0].hypot(sides[1][0]);
///         Ok(())
///     }
///     fn pull_back(&self, sides: Arguments<'_>, output: &[f64], by: &[f64], mut gradients: Gradients<'_>, _: &mut [f64]) {
///         for side in 0..2 {
///             if let Some(gradient) = gradients.get(side) {
///                 gradient[0] = by[0] * sides[side][0] / output[0];
///             }
///         }
///     }
/// }
///
/// let model = Model::build(|m| {
///     let x = m.param("x", HalfNormal::new(5.0));
///     m.observe("length", Normal::new(Expr::apply(Hypotenuse, [x, 4.0.into()]), 0.1), 5.0);
/// })?;
/// assert!(priorwise::check_model(&model).is_ok());
/// # Ok::<(), priorwise::Error>(())
/// ```
#[allow(unused_variables)]
pub trait Primitive: Send + Sync + 'static {
    /// The shape of the result for arguments of these shapes, or why they do not fit.
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, String>;

    /// How many numbers of working memory the other methods need.
    fn scratch_len(&self) -> usize {
        0
    }

    /// Roughly the nanoseconds of a call, if they are far more than the numbers that it reads and writes. Runs choose
    /// their methods by such counts.
    fn cost(&self) -> Option<f64> {
        None
    }

    /// Writes every element of the result, or says why there is none. A run rejects and counts such a
    /// point, and gives the reason if it cannot start.
    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], scratch: &mut [f64]) -> Result<(), String>;

    /// The chain rule: from the gradient of some number with respect to the result, writes its gradient
    /// with respect to the arguments that need one. `scratch` is as [`forward`](Self::forward) left it.
    fn pull_back(
        &self,
        arguments: Arguments<'_>,
        output: &[f64],
        output_gradient: &[f64],
        gradients: Gradients<'_>,
        scratch: &mut [f64],
    );

    /// The same function with a much smaller numerical error, if it has one, as a solver with a tolerance does. A run
    /// fails its verdict if that would change the posterior.
    fn refined(&self) -> Option<Box<dyn Primitive>> {
        None
    }

    /// Whether a rounding of the arguments changes the whole result, as of a hash. A run then does not compare what
    /// follows from it with the model as written.
    fn is_erratic(&self) -> bool {
        false
    }
}

/// The values of a [`Primitive`]'s arguments. Index it by position.
#[derive(Clone, Copy)]
pub struct Arguments<'a>(&'a [&'a [f64]]);

impl<'a> Arguments<'a> {
    /// All arguments, in order.
    pub fn all(self) -> &'a [&'a [f64]] {
        self.0
    }
}

impl Index<usize> for Arguments<'_> {
    type Output = [f64];

    fn index(&self, position: usize) -> &[f64] {
        self.0[position]
    }
}

/// Room for the gradients of a [`Primitive`]'s arguments.
pub struct Gradients<'a> {
    arguments: Arguments<'a>,
    wanted: u64,
    values: &'a mut [f64],
}

impl<'a> Gradients<'a> {
    /// Those of the first `N` arguments at once. One that is not needed is empty.
    pub(crate) fn split<const N: usize>(mut self) -> [&'a mut [f64]; N] {
        std::array::from_fn(|position| {
            let len = if self.wanted >> position & 1 == 1 { self.arguments[position].len() } else { 0 };
            self.values.split_off_mut(..len).unwrap_or_default()
        })
    }

    /// Zeros to be overwritten, or `None` if this argument needs no gradient, as data do not.
    pub fn get(&mut self, position: usize) -> Option<&mut [f64]> {
        let is_wanted = |position: &usize| self.wanted >> position & 1 == 1;
        let start = (0..position).filter(is_wanted).map(|earlier| self.arguments[earlier].len()).sum();
        is_wanted(&position).then(|| &mut self.values[start..][..self.arguments[position].len()])
    }
}

/// A simpler [`Primitive`] that cannot fail, for [`Expr::custom`](crate::model::Expr::custom).
///
/// The arguments arrive end to end in one slice, matrices by column.
#[allow(unused_variables)]
pub trait Operation: Send + Sync + 'static {
    /// The shape of the result for arguments of these shapes, or why they do not fit.
    fn shape(&self, arguments: &[Shape]) -> Result<Shape, String>;

    /// How many numbers of working memory the other methods need.
    fn scratch_len(&self) -> usize {
        0
    }

    /// Writes every element of the result.
    fn forward(&self, input: &[f64], output: &mut [f64], scratch: &mut [f64]);

    /// The chain rule: from the gradient of some number with respect to the result, writes its
    /// gradient with respect to the input. `input_gradient` arrives as zeros, and `scratch` as
    /// [`forward`](Self::forward) left it.
    fn pull_back(
        &self,
        input: &[f64],
        output: &[f64],
        output_gradient: &[f64],
        input_gradient: &mut [f64],
        scratch: &mut [f64],
    );
}

/// An [`Operation`] on its arguments end to end, with the shape that it gave for them.
pub(crate) struct Joined<O>(pub O, pub Result<Shape, String>);

impl<O: Operation> Primitive for Joined<O> {
    fn shape(&self, _: &[Shape]) -> Result<Shape, String> {
        self.1.clone()
    }

    fn scratch_len(&self) -> usize {
        self.0.scratch_len()
    }

    fn forward(&self, arguments: Arguments<'_>, output: &mut [f64], scratch: &mut [f64]) -> Result<(), String> {
        self.0.forward(&arguments[0], output, scratch);
        Ok(())
    }

    fn pull_back(
        &self,
        input: Arguments<'_>,
        output: &[f64],
        by: &[f64],
        gradients: Gradients<'_>,
        scratch: &mut [f64],
    ) {
        self.0.pull_back(&input[0], output, by, gradients.values, scratch);
    }
}

/// A shared [`Primitive`] with its number of arguments. It is equal only to itself.
#[derive(Clone)]
pub(crate) struct Custom(Arc<(Box<dyn Primitive>, usize)>);

impl Custom {
    pub fn new(primitive: impl Primitive, arity: usize) -> Self {
        Self(Arc::new((Box::new(primitive), arity)))
    }

    pub fn refined(&self) -> Option<Self> {
        Some(Self(Arc::new((self.primitive().refined()?, self.arity()))))
    }

    pub fn primitive(&self) -> &dyn Primitive {
        &*self.0.0
    }

    pub fn arity(&self) -> usize {
        self.0.1
    }

    #[inline]
    fn with_arguments<'a, T>(&self, arg: impl Fn(usize) -> &'a [f64], work: impl FnOnce(Arguments<'_>) -> T) -> T {
        const FEW: usize = 4;
        let padded = |position| if position < self.arity() { arg(position) } else { &[] };
        match self.arity() {
            arity @ ..=FEW => work(Arguments(&std::array::from_fn::<_, FEW, _>(padded)[..arity])),
            arity => work(Arguments(&std::array::from_fn::<_, MOST_ARGUMENTS, _>(padded)[..arity])),
        }
    }

    /// The result is NaN if it fails.
    pub fn forward<'a>(
        &self,
        arg: impl Fn(usize) -> &'a [f64],
        result: &mut [f64],
        scratch: &mut [f64],
    ) -> Result<(), String> {
        self.with_arguments(arg, |arguments| self.primitive().forward(arguments, result, scratch))
            .inspect_err(|_| result.fill(f64::NAN))
    }

    /// See [`Op::CustomPullBack`](super::Op::CustomPullBack).
    pub fn pull_back<'a>(
        &self,
        wanted: u64,
        arg: impl Fn(usize) -> &'a [f64],
        values: &mut [f64],
        scratch: &mut [f64],
    ) {
        let (output, by_output) = (arg(0), arg(1));
        // A result that was not selected may be infinite or NaN.
        let (is_unused, has_failed) = (by_output.iter().all(|&slope| slope == 0.0), output.iter().all(|x| x.is_nan()));
        values.fill(if has_failed && !is_unused { f64::NAN } else { 0.0 });
        if !is_unused && !has_failed {
            self.with_arguments(
                |position| arg(position + 2),
                |arguments| {
                    self.primitive().pull_back(
                        arguments,
                        output,
                        by_output,
                        Gradients { arguments, wanted, values },
                        scratch,
                    );
                },
            );
        }
    }
}

impl PartialEq for Custom {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Custom {}

impl Hash for Custom {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(Arc::as_ptr(&self.0).addr());
    }
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Primitive")
    }
}
