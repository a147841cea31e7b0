//! Recursions: from a traced scalar step to nodes over whole vectors.
//!
//! Whatever does not depend on the state leaves the loop and becomes an ordinary vector node. States
//! are then solved one at a time where they can be, and a state that is linear in itself becomes an
//! [`Op::Recurrence`]. Only the rest is interpreted step by step.

use std::collections::BTreeSet;
use std::sync::Arc;

use priorwise_samplers::Shape;

use super::{FastMap, Function, Graph, Id, Indices, Node, Op, Step};

/// The most numbers that one scan may carry.
pub(crate) const MAX_STATES: usize = 4096;

/// The step of a recursion. Its slots are the node's arguments, which are the initial states and
/// then scalars or per-step vectors, followed by the results of `steps`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Body {
    pub(crate) args: usize,
    pub(crate) steps: Vec<Step>,
    /// The slot that holds each state's next value.
    pub(crate) next: Vec<usize>,
    pub(crate) is_reversed: bool,
}

impl Body {
    pub(crate) fn slots(&self) -> usize {
        self.args + self.steps.len()
    }

    pub(crate) fn run<'a>(&self, arg: impl Fn(usize) -> &'a [f64], result: &mut [f64], slots: &mut [f64]) {
        let (states, len) = (self.next.len(), result.len() / self.next.len());
        slots[..self.args].iter_mut().enumerate().for_each(|(position, slot)| *slot = arg(position)[0]);
        // Per-step arguments come before the scalars.
        let varying = (states..self.args).take_while(|&position| arg(position).len() > 1).count();
        for count in 0..len {
            let time = if self.is_reversed { len - 1 - count } else { count };
            (states..states + varying).for_each(|position| slots[position] = arg(position)[time]);
            Step::run(&self.steps, slots);
            self.next.iter().enumerate().for_each(|(state, &slot)| result[state * len + time] = slots[slot]);
            (0..states).for_each(|state| slots[state] = result[state * len + time]);
        }
    }
}

/// A scan whose step is being traced on the placeholders in `states` and `inputs`.
pub(crate) struct OpenScan {
    pub(crate) states: Vec<Id>,
    pub(crate) inputs: Vec<Id>,
    /// The index of the first node made for the step.
    pub(super) first: usize,
}

/// What a node of the step is, seen over all steps at once.
#[derive(Clone, Copy)]
enum Role {
    /// A scalar that is the same at every step, or a vector with one element for each.
    Known(Id),
    /// It depends on unsolved states: on this one alone, or on several.
    Waiting(Option<usize>),
}

/// The roles of the nodes of a step.
struct Roles {
    first: usize,
    roles: Vec<Role>,
    /// The nodes that the next states are made from, in order.
    needed: Vec<Id>,
    len: usize,
    is_reversed: bool,
}

impl Roles {
    fn of(&self, id: Id) -> Role {
        id.index().checked_sub(self.first).map_or(Role::Known(id), |position| self.roles[position])
    }

    fn waits_for(&self, id: Id) -> Option<Option<usize>> {
        match self.of(id) {
            Role::Known(_) => None,
            Role::Waiting(state) => Some(state),
        }
    }

    fn known(&self, id: Id) -> Option<Id> {
        match self.of(id) {
            Role::Known(known) => Some(known),
            Role::Waiting(_) => None,
        }
    }

    fn ids(&self) -> impl DoubleEndedIterator<Item = Id> + use<> {
        (self.first..self.first + self.roles.len()).map(Id::new)
    }
}

impl Graph {
    pub(crate) fn open_scan(&mut self, states: usize, inputs: usize) -> OpenScan {
        let first = self.len();
        let mut placeholder = |_| self.add(Op::Placeholder(Id::new(self.len())), &[], Shape::Scalar);
        OpenScan {
            states: (0..states).map(&mut placeholder).collect(),
            inputs: (0..inputs).map(placeholder).collect(),
            first,
        }
    }

    /// Each state after each of `len` steps. `initial` and `next` are scalars, and each of `inputs`
    /// has `len` elements or is a scalar.
    pub(crate) fn close_scan(
        &mut self,
        scan: &OpenScan,
        [initial, inputs, next]: [&[Id]; 3],
        len: usize,
        is_reversed: bool,
    ) -> Vec<Id> {
        let solve = |graph: &mut Self, roles: &mut Roles| graph.solve_states(scan, [initial, next], roles);
        self.close(scan, [initial, inputs, next], len, is_reversed, solve)
            .unwrap_or_else(|fault| vec![fault; initial.len()])
    }

    /// The step as a function of its states, and the values that it reads: each a scalar, or a vector of `len`.
    pub(crate) fn close_function(
        &mut self,
        scan: &OpenScan,
        inputs: &[Id],
        outputs: &[Id],
        len: usize,
    ) -> Result<(Body, Vec<Id>), Id> {
        self.close(scan, [&[], inputs, outputs], len, false, |graph, roles| {
            graph.hoist(roles)?;
            Ok(graph.body(roles, &scan.states, outputs))
        })
    }

    fn close<T>(
        &mut self,
        scan: &OpenScan,
        [initial, inputs, next]: [&[Id]; 3],
        len: usize,
        is_reversed: bool,
        solve: impl FnOnce(&mut Self, &mut Roles) -> Result<T, Id>,
    ) -> Result<T, Id> {
        let ids = (scan.first..self.len()).map(Id::new);
        let (roles, needed) = (ids.map(Role::Known).collect(), self.made_since(scan.first, next));
        let mut roles = Roles { first: scan.first, roles, needed, len, is_reversed };
        let placeholders = (0..scan.states.len()).map(|state| Role::Waiting(Some(state)));
        let placeholders = placeholders.chain(inputs.iter().map(|&input| Role::Known(input)));
        roles.roles.iter_mut().zip(placeholders).for_each(|(role, placeholder)| *role = placeholder);
        let solved = match self.first_fault(&[initial, inputs, next].concat()) {
            Some(fault) => Err(fault),
            None => solve(self, &mut roles),
        };
        // Nothing that was made from a placeholder means anything outside the step.
        let escaped = self.invalid("a value from inside the step of a scan was used outside it");
        let mut is_inside = vec![false; roles.roles.len()];
        for (position, id) in roles.ids().enumerate() {
            let inside = |arg: &Id| arg.index().checked_sub(scan.first).is_some_and(|arg| is_inside[arg]);
            if position < scan.states.len() + scan.inputs.len() || self.node(id).args().iter().any(inside) {
                is_inside[position] = true;
                self.nodes[id.index()] = self.node(escaped).clone();
            }
        }
        solved
    }

    fn solve_states(&mut self, scan: &OpenScan, [initial, next]: [&[Id]; 2], roles: &mut Roles) -> Result<Vec<Id>, Id> {
        if roles.len == 0 {
            return Ok(vec![self.data(Vec::new(), Shape::Vector(0)); initial.len()]);
        }
        let mut solved = vec![Id::default(); initial.len()];
        let mut unsolved: Vec<usize> = (0..initial.len()).collect();
        while !unsolved.is_empty() {
            self.hoist(roles)?;
            let is_alone = |&&state: &&usize| roles.waits_for(next[state]).is_none_or(|only| only == Some(state));
            let alone: Vec<Vec<usize>> = unsolved.iter().filter(is_alone).map(|&state| vec![state]).collect();
            for group in if alone.is_empty() { vec![unsolved.clone()] } else { alone } {
                let pick = |ids: &[Id]| group.iter().map(|&state| ids[state]).collect::<Vec<_>>();
                let columns = self.solve_group(roles, &pick(&scan.states), &pick(initial), &pick(next));
                for (&state, column) in group.iter().zip(columns) {
                    solved[state] = column;
                    roles.roles[state] = Role::Known(self.delayed(initial[state], column, roles.is_reversed));
                }
            }
            unsolved.retain(|&state| matches!(roles.roles[state], Role::Waiting(_)));
        }
        Ok(solved)
    }

    /// Turns each node that waits for no state into a node over all steps.
    fn hoist(&mut self, roles: &mut Roles) -> Result<(), Id> {
        for id in roles.needed.clone() {
            let (node, position) = (self.node(id).clone(), id.index() - roles.first);
            let args: Option<Vec<Id>> = node.args().iter().map(|&arg| roles.known(arg)).collect();
            let is_scalar = node.shape == Shape::Scalar;
            roles.roles[position] = if args.as_deref() == Some(node.args()) {
                continue;
            } else if let (&Op::Map(function), true) = (&node.op, is_scalar) {
                let waits =
                    || node.args().iter().filter_map(|&arg| roles.waits_for(arg)).reduce(|a, b| a.filter(|_| a == b));
                args.map_or_else(|| Role::Waiting(waits().flatten()), |args| Role::Known(self.map(function, &args)))
            } else if let Some(args) =
                args.filter(|args| node.op == Op::Lookup && is_scalar && args[0] == node.args()[0])
            {
                Role::Known(self.add(Op::Lookup, &args, self.shape(args[1])))
            } else {
                return Err(self.invalid("the step of a scan may apply only scalar functions to its states and inputs"));
            };
        }
        Ok(())
    }

    fn solve_group(&mut self, roles: &Roles, states: &[Id], initial: &[Id], next: &[Id]) -> Vec<Id> {
        let shape = Shape::Vector(roles.len);
        if let [next] = *next {
            if let Some(known) = roles.known(next) {
                return vec![self.spread(known, roles.len)];
            }
            if let Some((factor, term)) = self.linear_step(roles, states[0], next) {
                let args = [initial[0], factor, self.spread(term, roles.len)];
                return vec![self.add(Op::Recurrence { is_reversed: roles.is_reversed }, &args, shape)];
            }
        }
        let (body, read) = self.body(roles, states, next);
        let all =
            self.add(Op::Scan(Arc::new(body)), &[initial, &read].concat(), Shape::Matrix(roles.len, states.len()));
        (0..states.len()).map(|state| self.gather(all, Indices::run(state * roles.len, roles.len), shape)).collect()
    }

    /// The step from `states` to `next`, and the nodes that it reads: vectors over the steps first, and then scalars.
    fn body(&self, roles: &Roles, states: &[Id], next: &[Id]) -> (Body, Vec<Id>) {
        let mut used = self.waiting_nodes(roles, next);
        used.retain(|id| states.binary_search(id).is_err());
        used.sort_by_key(|&id| roles.known(id).map_or(2, |known| u8::from(self.size(known) == 1)));
        let slots = [states, &used].concat();
        let places: FastMap<Id, usize> = slots.iter().copied().zip(0..).collect();
        let slot = |id: &Id| places[id];
        let read: Vec<Id> = used.iter().filter_map(|&id| roles.known(id)).collect();
        let args = states.len() + read.len();
        let steps = slots[args..].iter().filter_map(|id| {
            let node @ Node { op: Op::Map(function), .. } = self.node(*id) else { return None };
            Some(Step::new(*function, node.args().iter().map(slot), slot(id)))
        });
        let (steps, next) = (steps.collect(), next.iter().map(slot).collect());
        (Body { args, steps, next, is_reversed: roles.is_reversed }, read)
    }

    /// In order, the nodes that `next` are made from within the loop, and what those read from outside it.
    fn waiting_nodes(&self, roles: &Roles, next: &[Id]) -> Vec<Id> {
        let (mut pending, mut found) = (next.to_vec(), BTreeSet::new());
        while let Some(id) = pending.pop() {
            if found.insert(id) && roles.known(id).is_none() {
                pending.extend(self.node(id).args());
            }
        }
        found.into_iter().collect()
    }

    /// The factor and the term of a step that is linear in its one state.
    fn linear_step(&mut self, roles: &Roles, state: Id, next: Id) -> Option<(Id, Id)> {
        use Function::{Add, Divide, Multiply, Negate, Subtract};
        let (zero, one) = (self.number(0.0), self.number(1.0));
        let mut forms = FastMap::from_iter([(state, (one, zero))]);
        for id in self.waiting_nodes(roles, &[next]) {
            let node = self.node(id).clone();
            let (Op::Map(function), None) = (node.op.clone(), roles.known(id)) else { continue };
            let form = |arg: Id| roles.known(arg).map_or_else(|| forms.get(&arg).copied(), |term| Some((zero, term)));
            let args = node.args().iter().map(|&arg| form(arg)).collect::<Option<Vec<_>>>()?;
            let mut both = |function, left: (Id, Id), right: (Id, Id)| {
                let mut part = |a, b| {
                    if a == zero && function != Add && function != Subtract {
                        zero
                    } else {
                        self.map(function, &[a, b])
                    }
                };
                Some((part(left.0, right.0), part(left.1, right.1)))
            };
            let form = match (function, &args[..]) {
                (Negate, &[a]) => both(Subtract, (zero, zero), a),
                (Add | Subtract, &[a, b]) => both(function, a, b),
                (Multiply | Divide, &[a, (factor, b)]) if factor == zero => both(function, a, (b, b)),
                (Function::Chain, &[a, (factor, b)]) if factor == zero && roles.is_reversed => {
                    both(function, a, (b, b))
                }
                (Multiply, &[(factor, a), b]) if factor == zero => both(function, b, (a, a)),
                _ => None,
            };
            forms.insert(id, form?);
        }
        forms.get(&next).copied()
    }

    /// A scalar repeated `len` times, or the elements of anything longer, as a vector.
    fn spread(&mut self, id: Id, len: usize) -> Id {
        self.gather(id, Indices::stride(0, usize::from(self.size(id) > 1), len), Shape::Vector(len))
    }

    /// The state before each step, from the state after it.
    pub(crate) fn delayed(&mut self, initial: Id, states: Id, is_reversed: bool) -> Id {
        let len = self.size(states);
        if len == 1 {
            return initial;
        }
        let kept = self.gather(states, Indices::run(usize::from(is_reversed), len - 1), Shape::Vector(len - 1));
        self.add(Op::Concat, &if is_reversed { [kept, initial] } else { [initial, kept] }, Shape::Vector(len))
    }
}
