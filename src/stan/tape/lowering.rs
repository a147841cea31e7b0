//! From the nodes of a tape to expressions.

use std::collections::BTreeSet;

use priorwise_samplers::Shape;

use super::plan::{Plan, Unit};
use super::{Op, Tape};
use crate::model::Expr;
use crate::stan::functions::Part;
use crate::stan::random::draws;
use crate::stan::source::{Fault, Outcome};
use crate::stan::value::{Number, Value, data};

/// Data as a vector. A program may hold a NaN that it never uses, and the builder takes one only as a result.
pub(super) fn constant(values: Vec<f64>) -> Expr {
    if !values.iter().any(|value| value.is_nan()) {
        return values.into();
    }
    let parts = values.iter().map(|&value| if value.is_nan() { (0.0, 0.0) } else { (value, 1.0) });
    let (dividends, divisors): (Vec<_>, Vec<_>) = parts.unzip();
    Expr::from(dividends) / divisors
}

fn pick(source: Expr, places: &[usize]) -> Expr {
    match places.windows(2).all(|pair| pair[0] + 1 == pair[1]) {
        true if places.len() == source.len() => source,
        true => source.slice(places[0]..places[0] + places.len()),
        false => source.gather(places),
    }
}

/// The expressions for those nodes that some roots need.
pub(in crate::stan) struct Lowered<'a> {
    pub(super) tape: &'a Tape,
    /// The number of each node's unit.
    pub(super) numbers: Vec<u32>,
    /// A vector for each unit, unless only its own scan reads it.
    vectors: Vec<Option<Expr>>,
    /// Each node's place in its unit's vector.
    places: Vec<u32>,
}

impl Op {
    /// Of one expression for each argument.
    pub(super) fn expression(self, arguments: &[Expr]) -> Expr {
        match self {
            Self::Sum => arguments.iter().copied().reduce(|a, b| a + b).unwrap_or(0.0.into()),
            Self::Formula(formula) => (formula.0.traced)(arguments),
            Self::Law(law, part) => law.0.expression(part, arguments),
            op => op.arithmetic(arguments),
        }
    }
}

impl Tape {
    pub fn lower(&self, given: &[Expr], roots: impl IntoIterator<Item = Number>) -> Outcome<Lowered<'_>> {
        let roots = Vec::from_iter(roots);
        let Plan { units, numbers, .. } = self.plan(&roots)?;
        let is_read = self.read_units(&units, &numbers, &roots);
        let mut lowered = Lowered { tape: self, numbers, vectors: Vec::new(), places: vec![0; self.nodes.len()] };
        for unit in &units {
            let (number, node) = (lowered.vectors.len(), lowered.add(unit, given, &is_read));
            if let Some(fault) = lowered.vectors[number..].iter().flatten().find_map(|it| it.fault()) {
                return Err(Fault::new(fault).at(self.groups[self.group(node)].site));
            }
        }
        Ok(lowered)
    }

    /// The units that something outside their own scan reads.
    fn read_units(&self, units: &[Unit], numbers: &[u32], roots: &[Number]) -> BTreeSet<u32> {
        let (mut read, mut first) = (BTreeSet::new(), 0);
        if units.iter().any(|unit| matches!(unit, Unit::Scan(_))) {
            read.extend(roots.iter().filter_map(|root| Some(numbers[root.node()?])));
            for unit in units {
                let (nodes, count) = match unit {
                    Unit::Vector(nodes) => (nodes.clone(), 1),
                    Unit::Scan(scan) => ((0..scan.period()).flat_map(|it| scan.column(it)).collect(), scan.period()),
                };
                read.extend(
                    nodes.iter().flat_map(|&it| self.sources(it)).map(|it| numbers[it]).filter(|&it| it < first),
                );
                first += count as u32;
            }
        }
        read
    }
}

impl Lowered<'_> {
    /// Returns the unit's first node.
    fn add(&mut self, unit: &Unit, given: &[Expr], is_read: &BTreeSet<u32>) -> usize {
        let (tape, number) = (self.tape, self.vectors.len());
        let nodes = match unit {
            Unit::Vector(nodes) => nodes,
            Unit::Scan(scan) => {
                let is_wanted = Vec::from_iter((0..scan.period()).map(|at| is_read.contains(&((number + at) as u32))));
                self.vectors.extend(scan.lower(self, &is_wanted));
                for position in 0..scan.period() {
                    scan.column(position).zip(0..).for_each(|(node, step)| self.places[node] = step);
                }
                return scan.first();
            }
        };
        let group = &tape.groups[tape.group(nodes[0])];
        let result = match group.op {
            Op::Given(place) => given[place],
            Op::Whole(place) => {
                let whole = &tape.wholes[place];
                (whole.function)(&Vec::from_iter(whole.arguments.iter().map(|it| self.value(it))))
            }
            Op::Sum => self.sums(nodes),
            Op::Law(law, Part::Draw) => draws(law.0, &self.columns(nodes), nodes.len(), nodes[0]),
            op => op.expression(&self.columns(nodes)),
        };
        let (is_whole, last) = (matches!(group.op, Op::Given(_) | Op::Whole(_)), result.len().saturating_sub(1));
        for (at, &node) in nodes.iter().enumerate() {
            self.places[node] = if is_whole { node - group.first } else { at.min(last) } as u32;
        }
        self.vectors.push(Some(result.reshape(result.len())));
        nodes[0]
    }

    /// The unit of a number and its place in it.
    fn locate(&self, number: Number) -> Option<(usize, usize)> {
        number.node().map(|node| (self.numbers[node] as usize, self.places[node] as usize))
    }

    /// The cells that are not data: for each of their units, their values and their positions among the cells.
    pub(super) fn by_unit(&self, cells: &[Number]) -> Vec<(Expr, Vec<usize>)> {
        let mut found = Vec::from_iter(cells.iter().enumerate().filter_map(|(at, &it)| Some((self.locate(it)?, at))));
        found.sort_by_key(|it| it.0.0);
        let part = |own: &[((usize, usize), usize)]| {
            let (places, positions): (Vec<_>, _) = own.iter().map(|it| (it.0.1, it.1)).unzip();
            (pick(self.vectors[own[0].0.0].expect("the cells are among the roots"), &places), positions)
        };
        found.chunk_by(|a, b| a.0.0 == b.0.0).map(part).collect()
    }

    pub fn vector(&self, cells: &[Number]) -> Expr {
        if let Some(values) = data(cells) {
            return constant(values);
        }
        let mut parts = self.by_unit(cells);
        let (values, positions): (Vec<_>, Vec<_>) =
            cells.iter().zip(0..).filter_map(|it| Some((it.0.datum()?, it.1))).unzip();
        parts.extend((!values.is_empty()).then(|| (constant(values), positions)));
        if let [(only, _)] = parts[..] {
            return only;
        }
        let mut places = vec![0; cells.len()];
        parts.iter().flat_map(|part| &part.1).enumerate().for_each(|(place, &position)| places[position] = place);
        pick(Expr::concat(parts.iter().map(|part| part.0)), &places)
    }

    pub fn value(&self, value: &Value) -> Expr {
        self.vector(value.cells()).reshape(Shape::of(value.extents()))
    }

    /// A vector, or one number if all are the same.
    pub(super) fn column(&self, cells: &[Number]) -> Expr {
        let first = self.locate(cells[0]);
        match cells.iter().all(|&cell| cell == cells[0] || first.is_some() && self.locate(cell) == first) {
            true => self.vector(&cells[..1]).at(0),
            false => self.vector(cells),
        }
    }

    /// Each argument of these nodes of one group.
    pub(super) fn columns(&self, nodes: &[usize]) -> Vec<Expr> {
        let column = |at: usize| self.column(&Vec::from_iter(nodes.iter().map(|&it| self.tape.arguments_of(it)[at])));
        (0..self.tape.arguments_of(nodes[0]).len()).map(column).collect()
    }

    fn sums(&self, nodes: &[usize]) -> Expr {
        let each = || nodes.iter().map(|&node| self.tape.arguments_of(node));
        let terms = Vec::from_iter(each().flatten().copied());
        let owners = Vec::from_iter(each().enumerate().flat_map(|(owner, own)| own.iter().map(move |_| owner)));
        let part =
            |(values, positions): (Expr, Vec<usize>)| match Vec::from_iter(positions.iter().map(|&it| owners[it])) {
                _ if nodes.len() == 1 => values.sum(),
                owners if owners.iter().copied().eq(0..nodes.len()) => values,
                owners => values.group_sums(&owners, nodes.len()),
            };
        let total: Expr = self.by_unit(&terms).into_iter().map(part).sum();
        let constants = Vec::from_iter(each().map(|own| own.iter().filter_map(|it| it.datum()).sum::<f64>()));
        if constants.iter().all(|&it| it == 0.0) { total } else { total + constant(constants) }
    }
}
