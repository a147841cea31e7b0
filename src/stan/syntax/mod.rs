//! A program as a tree, in which variables are places on a stack and functions are known.

mod declarations;
mod expressions;
mod parser;
mod statements;
mod tokens;

pub(super) use parser::parse;

use super::functions::{Builtin, Family};
use super::source::Site;
use super::value::{Element, Type, Value};

#[derive(Default)]
pub(super) struct Tree {
    /// For each name, the functions that have it.
    pub functions: Vec<Overloads>,
    pub data: Vec<Declaration>,
    pub transformed_data: Vec<Statement>,
    pub parameters: Vec<Declaration>,
    pub transformed_parameters: Vec<Statement>,
    pub model: Vec<Statement>,
    pub generated: Vec<Statement>,
}

pub(super) struct Overloads {
    pub name: String,
    pub each: Vec<Function>,
}

pub(super) struct Function {
    pub arguments: Vec<Type>,
    pub result: Option<Type>,
    pub body: Statement,
}

#[derive(Clone)]
pub(super) struct Declaration {
    pub name: String,
    pub site: Site,
    /// Its place on the stack, counted from the first argument of its function or else from the first datum.
    pub slot: usize,
    pub element: Element,
    /// Those of the array, and then the element's own.
    pub extents: Vec<Expression>,
    pub constraint: Constraint,
    pub bounds: [Option<Expression>; 2],
    pub value: Option<Expression>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Constraint {
    None,
    Ordered,
    PositiveOrdered,
    Simplex,
    UnitVector,
    SumToZero,
    /// A matrix whose rows, or else columns, are simplices.
    Stochastic {
        by_row: bool,
    },
    CholeskyCorrelation,
    CholeskyCovariance,
    Correlation,
    Covariance,
}

pub(super) struct Statement {
    pub site: Site,
    pub action: Action,
}

pub(super) enum Action {
    Declare(Box<Declaration>),
    Assign {
        slot: usize,
        indices: Vec<Vec<Index>>,
        value: Expression,
    },
    Add(Sink, Expression),
    /// The term that truncates a distribution, whose first argument is the value.
    Truncate {
        family: &'static Family,
        arguments: Vec<Expression>,
        bounds: Box<[Option<Expression>; 2]>,
    },
    /// A call of the function at this place, for its effects.
    Evaluate(usize, Vec<Expression>),
    Block(Vec<Statement>),
    If(Expression, Box<[Statement; 2]>),
    /// Its variable is the next on the stack. Without an end, it goes over the elements of the first expression.
    For(Expression, Option<Box<Expression>>, Box<Statement>),
    While(Expression, Box<Statement>),
    Break,
    Continue,
    Return(Option<Expression>),
    Reject {
        parts: Vec<Printed>,
        is_fatal: bool,
    },
}

/// What a term is added to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sink {
    /// Of `target +=` and `jacobian +=`.
    Target,
    /// The target, unless it is a constant.
    Tilde,
}

pub(super) enum Printed {
    Text(String),
    Value(Expression),
}

#[derive(Clone)]
pub(super) struct Expression {
    pub site: Site,
    pub form: Form,
    /// Whether its elements are sure to be real, which promotes the other branch of a choice.
    pub is_real: bool,
    pub height: u16,
}

#[derive(Clone)]
pub(super) enum Form {
    Constant(Value),
    Variable(usize),
    /// With its name.
    Builtin(Box<str>, Builtin, Vec<Expression>),
    /// By its place in [`Tree::functions`].
    Call(usize, Vec<Expression>),
    /// A built-in function whose first argument is the user's function at this place.
    Higher(Box<str>, usize, Vec<Expression>),
    Index(Box<Expression>, Vec<Vec<Index>>),
    /// A built-in density that may drop its constants.
    Proportional(Box<Expression>),
    /// A call within which none does.
    Normalised(Box<Expression>),
    /// The condition, and the values if it holds and if not.
    Choice(Box<[Expression; 3]>),
}

#[derive(Clone)]
pub(super) enum Index {
    /// An integer, or an array of them.
    At(Expression),
    Range(Box<[Option<Expression>; 2]>),
}

impl Statement {
    /// The variables that a block declares at its top level.
    pub fn declarations(block: &[Self]) -> impl Iterator<Item = &Declaration> {
        block.iter().filter_map(|it| if let Action::Declare(declared) = &it.action { Some(&**declared) } else { None })
    }
}
