//! Reverse-mode differentiation, which adds the gradient to the graph as ordinary nodes.

use super::simplify::Simplifier;
use crate::compiler::graph::{Body, FastMap, Function, Graph, Id, Indices, Op};
use crate::math::{Binary, Unary};

/// Up to this many states, a scan's Jacobian is smaller than its step.
const FEW_STATES: usize = 4;

/// What the chain rule makes of 0 times infinity, or 0 times NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Zeros {
    /// NaN, as in plain arithmetic, unless the 0 is known to mark an element that is not used.
    #[default]
    Plain,
    /// Always 0, which is slower. An element that no parameter can move, like `x / r` at `x = 0`, then
    /// has no effect on the gradient, however steep the functions that are applied to it.
    Absorbing,
}

/// The gradient of the output with respect to one node.
#[derive(Clone, Copy)]
struct Adjoint {
    id: Id,
    /// Whether a 0 in the adjoint may mark an element that the output does not use. That element's derivative may be
    /// infinite or NaN, so products with this adjoint use `mul_no_nan`, in which `0 * x = 0`.
    is_masked: bool,
}

impl Adjoint {
    fn with(self, id: Id) -> Self {
        Self { id, ..self }
    }

    fn masked(id: Id) -> Self {
        Self { id, is_masked: true }
    }
}

impl Simplifier {
    /// The gradient of the scalar `output` with respect to each of `inputs`.
    pub(super) fn differentiate(&mut self, output: Id, inputs: &[Id]) -> Vec<Id> {
        let order = self.reachable(&[output]);
        let mut is_active = vec![false; self.len()];
        inputs.iter().for_each(|input| is_active[input.index()] = true);
        for &id in &order {
            is_active[id.index()] |= self.node(id).args().iter().any(|arg| is_active[arg.index()]);
        }
        let mut adjoints: Vec<Option<Adjoint>> = vec![None; self.len()];
        // The adjoints of all gathers from one source are scattered together, so that reading one element does not cost
        // a pass over the source.
        let mut picks: FastMap<Id, Vec<(Indices, Adjoint)>> = FastMap::default();
        adjoints[output.index()] = Some(Adjoint { id: self.number(1.0), is_masked: false });
        for &id in order.iter().rev().filter(|id| is_active[id.index()]) {
            if let Some(picks) = picks.remove(&id) {
                let scattered = self.scattered(picks, self.size(id));
                self.accumulate(&mut adjoints[id.index()], scattered);
            }
            let Some(adjoint) = adjoints[id.index()] else { continue };
            if let Some((source, indices)) = self.gathered(id) {
                picks.entry(source).or_default().push((indices.clone(), adjoint));
                continue;
            }
            let args = self.node(id).args().to_vec();
            let parts = self.pull_back(id, adjoint, &|position| is_active[args[position].index()]);
            for (position, part) in parts {
                let part = self.fitted(part, args[position], self.size(id));
                self.accumulate(&mut adjoints[args[position].index()], part);
            }
        }
        let zero = self.number(0.0);
        inputs
            .iter()
            .map(|&input| self.spread(adjoints[input.index()].map_or(zero, |adjoint| adjoint.id), self.size(input)))
            .collect()
    }

    fn accumulate(&mut self, total: &mut Option<Adjoint>, part: Adjoint) {
        let sum =
            |total: Adjoint| Adjoint { id: self.plus(total.id, part.id), is_masked: total.is_masked && part.is_masked };
        *total = Some(total.map_or(part, sum));
    }

    /// The reverse of broadcasting: sums an adjoint over the elements for which the scalar `arg` was repeated.
    fn fitted(&mut self, part: Adjoint, arg: Id, len: usize) -> Adjoint {
        if self.size(arg) == 1 && self.size(part.id) == len { part.with(self.total(part.id)) } else { part }
    }

    /// The adjoint of a vector of `len` from those of its gathers.
    fn scattered(&mut self, mut picks: Vec<(Indices, Adjoint)>, len: usize) -> Adjoint {
        let mut is_used = vec![false; len];
        for (indices, _) in picks.iter().filter(|(_, adjoint)| !adjoint.is_masked) {
            indices.iter().for_each(|index| is_used[index] = true);
        }
        picks.sort_by_key(|(indices, _)| indices.get(0));
        let (mut terms, mut runs, mut end, mut short) = (Vec::new(), Vec::new(), 0, Vec::new());
        for (indices, adjoint) in picks {
            match indices.run_start() {
                Some(start) if start >= end => {
                    runs.push((start, adjoint.id));
                    end = start + indices.len();
                }
                _ if 4 * indices.len() >= len => terms.push(self.make(Op::Scatter(indices), &[adjoint.id], len)),
                _ => short.push((indices, adjoint.id)),
            }
        }
        if !runs.is_empty() {
            terms.push(self.laid_out(&runs, len));
        }
        if !short.is_empty() {
            let parts = self.concat(&short.iter().map(|&(_, part)| part).collect::<Vec<_>>());
            terms.push(self.make(
                Op::Scatter(short.iter().flat_map(|(indices, _)| indices.iter()).collect()),
                &[parts],
                len,
            ));
        }
        Adjoint { id: self.plus_all(terms), is_masked: is_used.contains(&false) }
    }

    /// What a node adds to the adjoints of its wanted arguments, by their positions.
    fn pull_back(&mut self, id: Id, adjoint: Adjoint, is_wanted: &dyn Fn(usize) -> bool) -> Vec<(usize, Adjoint)> {
        let node = self.node(id).clone();
        let (args, len) = (node.args(), node.shape.len());
        let wanted = (0..args.len()).filter(|&position| is_wanted(position));
        let only = |part| vec![(0, part)];
        match node.op {
            Op::Map(function) => self.map_pull_back(function, args, id, adjoint, wanted),
            Op::Concat => {
                let mut end = 0;
                let parts = args.iter().enumerate().filter_map(|(position, &arg)| {
                    let indices = Indices::run(end, self.size(arg));
                    end += indices.len();
                    is_wanted(position).then(|| (position, adjoint.with(self.pick(adjoint.id, indices))))
                });
                parts.collect()
            }
            Op::Scan(ref body) => self.scan_pull_back(body, args, id, adjoint, is_wanted),
            Op::Recurrence { is_reversed } => {
                let zero = self.number(0.0);
                let later = if self.size(args[1]) == 1 { args[1] } else { self.shifted(zero, args[1], !is_reversed) };
                let by_term = adjoint.with(self.make(
                    Op::Recurrence { is_reversed: !is_reversed },
                    &[zero, later, adjoint.id],
                    len,
                ));
                let part = |position| match position {
                    0 => {
                        let [slope, factor] = [by_term.id, args[1]]
                            .map(|steps| self.element(steps, if is_reversed { len - 1 } else { 0 }));
                        (position, self.chain(adjoint.with(slope), factor))
                    }
                    1 => {
                        let before = self.shifted(args[0], id, is_reversed);
                        (position, self.chain(by_term, before))
                    }
                    _ => (position, by_term),
                };
                wanted.map(part).collect()
            }
            Op::Sum => only(adjoint.with(self.spread(adjoint.id, self.size(args[0])))),
            Op::Scatter(ref indices) => only(adjoint.with(self.pick(adjoint.id, indices.clone()))),
            Op::Lookup if is_wanted(0) => {
                only(Adjoint::masked(self.make(Op::ScatterAdd, &[adjoint.id, args[1]], self.size(args[0]))))
            }
            Op::Product { rows, is_transposed } => {
                let part = |position| {
                    let len = self.size(args[position]);
                    let part = match (position, is_transposed) {
                        (0, false) => self.times_transpose(adjoint.id, rows, args[1], len / rows),
                        (0, true) => self.times_transpose(args[1], rows, adjoint.id, len / rows),
                        _ => self.make(self.product(rows, !is_transposed), &[args[0], adjoint.id], len),
                    };
                    (position, adjoint.with(part))
                };
                wanted.map(part).collect()
            }
            Op::Cholesky(order) => {
                let args = self.finite_parts(id, order, id, adjoint.id);
                only(adjoint.with(self.make(Op::CholeskyPullBack(order), &args, len)))
            }
            Op::Solve { order, is_transposed } => {
                let parts = self.finite_parts(args[0], order, id, adjoint.id);
                let by_right = self.make(Op::Solve { order, is_transposed: !is_transposed }, &parts, len);
                let part = |position| {
                    if position == 1 {
                        return (position, adjoint.with(by_right));
                    }
                    let [left, right] = if is_transposed { [id, by_right] } else { [by_right, id] };
                    let outer = self.times_transpose(left, order, right, order);
                    let signs = (0..order * order).map(|element| -f64::from(element % order >= element / order));
                    let signs = self.constant(signs.collect());
                    (position, Adjoint::masked(self.weighted(signs, outer, true)))
                };
                wanted.map(part).collect()
            }
            Op::Custom(ref custom) => {
                let op = Op::CustomPullBack(custom.clone(), wanted.clone().map(|position| 1 << position).sum());
                let total = wanted.clone().map(|position| self.size(args[position])).sum();
                let (all, mut end) = (self.make(op, &[&[id, adjoint.id], args].concat(), total), 0);
                let part = |position: usize| {
                    let own = Indices::run(end, self.size(args[position]));
                    end += own.len();
                    (position, adjoint.with(self.pick(all, own)))
                };
                wanted.map(part).collect()
            }
            // Indices have no derivative. The maximum is only the shift in a log-sum-exp, where its derivative cancels.
            Op::Lookup | Op::Greatest => Vec::new(),
            Op::Number(_) | Op::Data(_) | Op::Input(_) | Op::Invalid(_) | Op::Placeholder(_) => Vec::new(),
            Op::Gather(_) => unreachable!("the gathers of one source are summed together"),
            Op::ScatterAdd
            | Op::SumOf(_)
            | Op::ChainProduct { .. }
            | Op::CholeskyPullBack(_)
            | Op::CustomPullBack(..) => {
                unreachable!("{:?} is made by later passes, and has no derivative", node.op)
            }
        }
    }

    /// [`Graph::delayed`](crate::compiler::graph::Graph::delayed), simplified.
    fn shifted(&mut self, initial: Id, states: Id, is_reversed: bool) -> Id {
        let len = self.size(states);
        let kept = self.pick(states, Indices::run(usize::from(is_reversed), len - 1));
        if len == 1 { initial } else { self.concat(&if is_reversed { [kept, initial] } else { [initial, kept] }) }
    }

    fn chain(&mut self, adjoint: Adjoint, slope: Id) -> Adjoint {
        adjoint.with(match self.zeros {
            Zeros::Plain => self.weighted(adjoint.id, slope, adjoint.is_masked),
            Zeros::Absorbing => self.apply(Function::Chain, &[adjoint.id, slope]),
        })
    }

    /// A triangular factor and the adjoint of `result`, made safe for matrix algebra, which would spread one NaN
    /// everywhere. Entries of the factor that are not finite cannot have been used, and become those of the identity.
    /// An adjoint that is not finite becomes 0 where `result` is 0.
    fn finite_parts(&mut self, factor: Id, order: usize, result: Id, adjoint: Id) -> [Id; 2] {
        if self.zeros == Zeros::Plain {
            return [factor, adjoint];
        }
        let identity = self.constant((0..order * order).map(|element| f64::from(element % (order + 1) == 0)).collect());
        let absorbed = self.apply(Function::Chain, &[adjoint, result]);
        [[factor, identity], [adjoint, absorbed]].map(|args| self.apply(Function::FiniteOr, &args))
    }

    /// A matrix product of slopes and adjoints.
    fn product(&self, rows: usize, is_transposed: bool) -> Op {
        match self.zeros {
            Zeros::Plain => Op::Product { rows, is_transposed },
            Zeros::Absorbing => Op::ChainProduct { rows, is_transposed },
        }
    }

    fn map_pull_back(
        &mut self,
        function: Function,
        args: &[Id],
        value: Id,
        adjoint: Adjoint,
        wanted: impl Iterator<Item = usize>,
    ) -> Vec<(usize, Adjoint)> {
        if function == Function::Multiply && args[0] == args[1] {
            let slope = self.times_number(2.0, args[0]);
            return wanted.take(1).map(|position| (position, self.chain(adjoint, slope))).collect();
        }
        wanted
            .filter_map(|position| Some((position, self.slope_part(function, args, value, position, adjoint)?)))
            .collect()
    }

    fn slope_part(
        &mut self,
        function: Function,
        args: &[Id],
        value: Id,
        position: usize,
        adjoint: Adjoint,
    ) -> Option<Adjoint> {
        let [zero, one] = [0.0, 1.0].map(|number| self.number(number));
        let with_value = || [args, &[value]].concat();
        let slope = match (function, position) {
            (Function::Add, _) | (Function::Subtract, 0) => return Some(adjoint),
            (Function::Negate | Function::Subtract, _) => self.number(-1.0),
            (Function::Multiply, _) | (Function::MULTIPLY_NO_NAN, 0) => args[1 - position],
            (Function::MULTIPLY_NO_NAN, _) if self.zeros == Zeros::Absorbing => args[0],
            (Function::MULTIPLY_NO_NAN, _) if self.is_constant(args[0]) => {
                return Some(Adjoint::masked(self.times(args[0], adjoint.id)));
            }
            (Function::MULTIPLY_NO_NAN, _) => return Some(Adjoint::masked(self.weighted(args[0], adjoint.id, true))),
            (Function::Divide, 0) => self.reciprocal(args[1]),
            (Function::Divide, _) => {
                let by_top = self.slope_part(function, args, value, 0, adjoint)?;
                let slope = self.times_number(-1.0, value);
                return Some(self.chain(by_top, slope));
            }
            (Function::Max | Function::LESS | Function::Unary(Unary::IsNan), _) | (Function::SELECT, 0) => return None,
            (Function::SELECT, _) => return Some(self.selected(args[0], position == 1, adjoint, [zero, one])),
            (Function::LN_ADD_EXP, _) => {
                let gap = self.apply(Function::SubtractNoNan, args);
                let lead = self.times_number(if position == 0 { 1.0 } else { -1.0 }, gap);
                let share = self.apply(Function::LOGISTIC, &[lead]);
                // A term of minus infinity has weight 0 in the sum, and often an infinite derivative of its own.
                return Some(Adjoint::masked(self.chain(adjoint, share).id));
            }
            (Function::EXP, _) => value,
            (Function::LN, _) => self.reciprocal(args[0]),
            (Function::LN_1P, _) => {
                let sum = self.plus(one, args[0]);
                self.reciprocal(sum)
            }
            (Function::SQRT, _) => {
                let inverse = self.reciprocal(value);
                self.times_number(0.5, inverse)
            }
            (Function::SOFTPLUS, _) => self.apply(Function::LOGISTIC, args),
            (Function::LOGISTIC, _) => {
                let negated = self.times_number(-1.0, args[0]);
                let complement = self.apply(Function::LOGISTIC, &[negated]);
                self.times(value, complement)
            }
            (Function::Unary(Unary::Sin), _) => self.apply(Function::Unary(Unary::Cos), args),
            (Function::Unary(Unary::Cos), _) => {
                let sine = self.apply(Function::Unary(Unary::Sin), args);
                self.times_number(-1.0, sine)
            }
            (Function::Unary(Unary::ExpM1), _) => self.apply(Function::EXP, args),
            (Function::Unary(Unary::LnGamma), _) => self.apply(Function::Unary(Unary::Digamma), args),
            (Function::Unary(function), _) => self.apply(Function::UnarySlope(function), &with_value()),
            (Function::Binary(function), _) => {
                let slope = self.apply(Function::BinarySlope(function, position as u8), &with_value());
                let is_masked = adjoint.is_masked || matches!(function, Binary::Min | Binary::Max);
                return Some(Adjoint { is_masked, ..self.chain(adjoint, slope) });
            }
            (Function::Ternary(function), _) => {
                self.apply(Function::TernarySlope(function, position as u8), &with_value())
            }
            (
                Function::Copy
                | Function::Chain
                | Function::FiniteOr
                | Function::MultiplyAdd
                | Function::MultiplySubtract
                | Function::SubtractProduct
                | Function::SubtractNoNan
                | Function::ExpNegAbs
                | Function::LogisticFromExp
                | Function::ComplementFromExp
                | Function::UnarySlope(_)
                | Function::BinarySlope(..)
                | Function::TernarySlope(..),
                _,
            ) => unreachable!("{function:?} is made by later passes, and has no derivative"),
        };
        Some(self.chain(adjoint, slope))
    }

    /// The adjoint of one branch of a selection. Its scalar factor stays outside.
    fn selected(&mut self, condition: Id, is_first: bool, adjoint: Adjoint, [zero, one]: [Id; 2]) -> Adjoint {
        let branches = |kept| if is_first { [condition, kept, zero] } else { [condition, zero, kept] };
        let is_taken = self.apply(Function::SELECT, &branches(one));
        if self.zeros == Zeros::Absorbing {
            return self.chain(adjoint, is_taken);
        }
        let narrowed = self.narrowed(adjoint.id);
        Adjoint::masked(match self.scaled(adjoint.id).filter(|_| self.size(condition) > 1) {
            Some(scaled) => {
                let rest = self.apply(Function::SELECT, &branches(scaled.rest));
                self.rescale(scaled, rest)
            }
            None if self.size(narrowed) < self.size(condition) => self.times(narrowed, is_taken),
            None => self.weighted(is_taken, adjoint.id, true),
        })
    }

    /// `left * right'`, for matrices with these numbers of rows.
    fn times_transpose(&mut self, left: Id, rows: usize, right: Id, right_rows: usize) -> Id {
        let transposed = self.pick(right, Indices::transposing(right_rows, self.size(right) / right_rows));
        self.make(self.product(rows, false), &[left, transposed], rows * right_rows)
    }

    /// Once the states are known, the step's slopes are vector nodes over all steps at once, and only
    /// a linear recursion is left to run backwards.
    fn scan_pull_back(
        &mut self,
        body: &Body,
        args: &[Id],
        id: Id,
        adjoint: Adjoint,
        is_wanted: &dyn Fn(usize) -> bool,
    ) -> Vec<(usize, Adjoint)> {
        let states = body.next.len();
        let len = self.size(id) / states;
        let zero = self.number(0.0);
        let (mut values, mut direct) = (args.to_vec(), Vec::new());
        for (state, value) in values[..states].iter_mut().enumerate() {
            let [after, by_after] = [id, adjoint.id].map(|all| self.pick(all, Indices::run(state * len, len)));
            *value = self.shifted(*value, after, false);
            direct.push(by_after);
        }
        for step in &body.steps {
            let args: Vec<Id> = step.slots().map(|slot| values[slot]).collect();
            values.push(self.apply(step.function, &args));
        }
        // What the later steps pass back to each state before a step.
        let passed = match states <= FEW_STATES {
            true => self.passed_by_jacobian(body, &values, direct.clone(), len),
            false => self.passed_by_steps(body, &values, direct.clone(), len),
        };
        let seeds = (0..states).map(|state| {
            let later = self.shifted(zero, passed[state], true);
            (state, Adjoint::masked(self.plus(direct[state], later)))
        });
        let seeds: Vec<_> = seeds.collect();
        let slopes = self.body_pull_back(body, &values, seeds, &|slot| slot >= states && is_wanted(slot));
        let part = |position: usize| match position < states {
            true => Some((position, adjoint.with(self.element(passed[position], 0)))),
            false => slopes[position].map(|part| (position, self.fitted(part, args[position], len))),
        };
        (0..args.len()).filter(|&position| is_wanted(position)).filter_map(part).collect()
    }

    /// The adjoints of the states before each step, from the step's whole Jacobian, which takes a pass over the step
    /// for each state. `inputs` begins with the adjoints of the states after each step.
    fn passed_by_jacobian(&mut self, body: &Body, values: &[Id], mut inputs: Vec<Id>, len: usize) -> Vec<Id> {
        let (states, [zero, one]) = (body.next.len(), [0.0, 1.0].map(|number| self.number(number)));
        let mut edges = Vec::new();
        for after in 0..states {
            let seed = (after, Adjoint { id: self.spread(one, len), is_masked: false });
            let slopes = self.body_pull_back(body, values, [seed], &|slot| slot < states);
            for (before, slope) in slopes[..states].iter().enumerate() {
                let slope = slope.map_or(zero, |slope| self.narrowed(slope.id));
                edges.extend((slope != zero).then_some([states + after, before]));
                inputs.extend((slope != zero).then_some(slope));
            }
        }
        self.run_backwards(&Vec::from_iter(states..2 * states), &edges, &inputs, len)
    }

    /// The adjoints of the states before each step, from the derivative of each operation in the step. That costs one
    /// pass, however many states there are.
    fn passed_by_steps(&mut self, body: &Body, values: &[Id], mut inputs: Vec<Id>, len: usize) -> Vec<Id> {
        let (one, mut edges) = (self.number(1.0), Vec::new());
        let seed = Adjoint { id: self.spread(one, len), is_masked: false };
        for step in body.steps.iter().rev() {
            let (args, target) = (Vec::from_iter(step.slots().map(|slot| values[slot])), step.target as usize);
            for (position, slot) in
                step.slots().enumerate().filter(|(_, slot)| !(body.next.len()..body.args).contains(slot))
            {
                if let Some(slope) = self.slope_part(step.function, &args, values[target], position, seed) {
                    edges.push([target, slot]);
                    inputs.push(self.narrowed(slope.id));
                }
            }
        }
        self.run_backwards(&body.next, &edges, &inputs, len)
    }

    /// The adjoints of the first slots, which are the states, from those of the slots `next`. Each edge in turn
    /// passes its first slot's adjoint to its second. `inputs` has the direct adjoints, and then each edge's slope.
    fn run_backwards(&mut self, next: &[usize], edges: &[[usize; 2]], inputs: &[Id], len: usize) -> Vec<Id> {
        let (states, zero) = (next.len(), self.number(0.0));
        let scan = self.open_scan(states, inputs.len());
        let mut adjoints =
            vec![zero; next.iter().chain(edges.as_flattened()).fold(states, |end, slot| end.max(slot + 1))];
        let add = |graph: &mut Graph, total: &mut Id, part: Id| {
            *total = if *total == zero { part } else { graph.map(Function::Add, &[*total, part]) };
        };
        for (state, &slot) in next.iter().enumerate() {
            let total = self.map(Function::Add, &[scan.states[state], scan.inputs[state]]);
            add(self, &mut adjoints[slot], total);
        }
        for (&[from, to], &slope) in edges.iter().zip(&scan.inputs[states..]) {
            let part = self.map(Function::Chain, &[adjoints[from], slope]);
            add(self, &mut adjoints[to], part);
        }
        self.close_scan(&scan, [&vec![zero; states], inputs, &adjoints[..states]], len, true)
    }

    /// The adjoint of each slot at every step, from those of the next states.
    fn body_pull_back(
        &mut self,
        body: &Body,
        values: &[Id],
        seeds: impl IntoIterator<Item = (usize, Adjoint)>,
        is_wanted: &dyn Fn(usize) -> bool,
    ) -> Vec<Option<Adjoint>> {
        let mut adjoints = vec![None; values.len()];
        seeds.into_iter().for_each(|(state, seed)| self.accumulate(&mut adjoints[body.next[state]], seed));
        for step in body.steps.iter().rev() {
            let Some(adjoint) = adjoints[step.target as usize] else { continue };
            let slots: Vec<usize> = step.slots().collect();
            let args: Vec<Id> = slots.iter().map(|&slot| values[slot]).collect();
            for (position, &slot) in slots.iter().enumerate().filter(|&(_, &slot)| slot >= body.args || is_wanted(slot))
            {
                if let Some(part) =
                    self.slope_part(step.function, &args, values[step.target as usize], position, adjoint)
                {
                    self.accumulate(&mut adjoints[slot], part);
                }
            }
        }
        adjoints
    }
}
