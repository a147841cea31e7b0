//! The one evaluator of the language. It computes what reads only data, and records the rest on a tape.

mod constraints;
mod expressions;
mod higher;
mod statements;

use super::selection::Pick;
use super::source::{Outcome, fail};
use super::syntax::{Statement, Tree};
use super::tape::Tape;
use super::value::{Number, Value};

/// Statements and rounds of loops, in one pass over the blocks.
const MOST_STEPS: usize = 1 << 28;
const MOST_ROUNDS: usize = 1 << 24;
/// Of statements and expressions within one another, through calls too.
const DEEPEST: usize = 400;

pub(super) struct Machine<'a> {
    tree: &'a Tree,
    pub tape: Tape,
    pub stack: Vec<Value>,
    /// Whether Stan would drop the constants of `~` and `_lupdf` here.
    pub drops_constants: bool,
    /// Of one `while` loop.
    pub most_rounds: usize,
    /// Where the variables of the function in hand start.
    base: usize,
    /// The variables under this place are older than the branch in hand, whose condition depends on parameters.
    guarded_below: usize,
    /// What the function in hand has returned on such branches, each with its path.
    returns: Vec<(Number, Option<Value>)>,
    /// The indices in hand.
    picks: Vec<Pick>,
    steps: usize,
    depth: usize,
}

/// How a statement ends.
enum Flow {
    Next,
    Break,
    Continue,
    Return(Option<Value>),
}

impl<'a> Machine<'a> {
    pub fn new(tree: &'a Tree, stack: Vec<Value>) -> Self {
        Self {
            tree,
            tape: Tape::default(),
            stack,
            drops_constants: false,
            most_rounds: MOST_ROUNDS,
            base: 0,
            guarded_below: 0,
            returns: Vec::new(),
            picks: Vec::new(),
            steps: 0,
            depth: 0,
        }
    }

    /// Its variables stay on the stack, and must meet their constraints at its end.
    pub fn block(&mut self, block: &[Statement]) -> Outcome<()> {
        block.iter().try_for_each(|statement| self.execute(statement).map(drop))?;
        Statement::declarations(block).try_for_each(|declaration| self.check(declaration))
    }

    #[inline]
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth == DEEPEST {
            fail!("calls, statements and expressions are nested over {DEEPEST} deep");
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    fn count_step(&mut self) -> Outcome<()> {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            fail!("the program takes over {MOST_STEPS} steps; a loop may be endless");
        }
        self.tape.check_size(0)
    }
}
