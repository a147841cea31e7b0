//! How terms depend on a parameter, from the graph's form and never from values. A row is one element of a term, and
//! its site is the index of the parameter's element that it reads.

use std::iter::repeat_n;
use std::rc::Rc;

use priorwise_samplers::Shape;

use crate::compiler::graph::{FastMap, Function, Graph, Id, Indices, MAX_ELEMENTS, Op};
use crate::model::Expr;
use crate::model::terms::{Density, Term, graph};

/// The site of a row that reads no element of the parameter.
pub(super) const NONE: usize = usize::MAX;
/// The site of a row that may read several.
const MANY: usize = usize::MAX - 1;
/// Sites from here on stand for one element that other parameters choose, as in `mean.lookup(label)`.
const CHOSEN: usize = MAX_ELEMENTS;

/// For each row of a node, the one element of a parameter that it reads.
pub(super) type Sites = Rc<Vec<usize>>;

fn join(a: usize, b: usize) -> usize {
    match (a, b) {
        (NONE, site) | (site, NONE) => site,
        _ if a == b => a,
        _ => MANY,
    }
}

fn joined<'a>(sites: impl IntoIterator<Item = &'a Sites>) -> usize {
    sites.into_iter().flat_map(|sites| sites.iter()).copied().fold(NONE, join)
}

/// The sites of each output, where the elements of `source` have the sites `own`.
fn trace_sites(graph: &Graph, outputs: &[Id], source: Id, own: Vec<usize>) -> Vec<Sites> {
    let mut known = FastMap::<Id, Sites>::default();
    known.insert(source, Rc::new(own));
    let mut next_chosen = CHOSEN;
    for id in graph.reachable(outputs) {
        let (node, len) = (graph.node(id), graph.size(id));
        let args: Vec<Option<&Sites>> = node.args().iter().map(|arg| known.get(arg)).collect();
        let read: Vec<&Sites> = args.iter().flatten().copied().collect();
        let Some(&first) = read.first().filter(|_| id != source) else { continue };
        let sites = match (&node.op, args.as_slice()) {
            (Op::Map(_), _) | (Op::Lookup, [None, _]) if first.len() == len && read.iter().all(|it| *it == first) => {
                first.clone()
            }
            (Op::Map(_), _) => {
                let of_row =
                    |row: usize| read.iter().map(|sites| *sites.get(row).unwrap_or(&sites[0])).fold(NONE, join);
                Rc::new((0..len).map(of_row).collect())
            }
            (Op::Gather(indices), _) => Rc::new(indices.iter().map(|index| first[index]).collect()),
            (Op::Scatter(indices), _) => {
                let mut sites = vec![NONE; len];
                indices.iter().zip(first.iter()).for_each(|(index, &site)| sites[index] = join(sites[index], site));
                Rc::new(sites)
            }
            (Op::Concat, _) => {
                let part = |(&arg, sites): (&Id, &Option<&Sites>)| {
                    sites.map_or_else(|| vec![NONE; graph.size(arg)], |sites| sites.to_vec())
                };
                Rc::new(node.args().iter().zip(&args).flat_map(part).collect())
            }
            // A fixed matrix on the left mixes each column within itself, and on the right each row.
            (&Op::Solve { order: rows, .. } | &Op::Product { rows, is_transposed: false }, [None, _]) => {
                let columns = first.chunks(first.len() / (len / rows));
                Rc::new(columns.flat_map(|column| repeat_n(column.iter().copied().fold(NONE, join), rows)).collect())
            }
            (&Op::Product { rows, is_transposed: false }, [_, None]) => {
                let of_row = |row: usize| first[row..].iter().step_by(rows).copied().fold(NONE, join);
                Rc::new((0..rows).map(of_row).collect::<Vec<_>>().repeat(len / rows))
            }
            (Op::Lookup, [_, None]) if joined([first]) == MANY && !first.contains(&MANY) => {
                next_chosen += len;
                Rc::new((next_chosen - len..next_chosen).collect())
            }
            _ => Rc::new(vec![joined(read); len]),
        };
        known.insert(id, sites);
    }
    outputs.iter().map(|id| known.get(id).cloned().unwrap_or_else(|| Rc::new(vec![NONE; graph.size(*id)]))).collect()
}

/// The sites of each term, if every row reads at most one element of `source`, and always the same
/// one. `own` numbers the elements, with [`NONE`] for those that are held fixed.
pub(super) fn fixed_sites(terms: &[&Term], source: Id, own: Vec<usize>) -> Option<Vec<Sites>> {
    let sites = graph(|graph| trace_sites(graph, &nodes(terms), source, own));
    sites.iter().all(|sites| sites.iter().all(|&site| site < CHOSEN || site == NONE)).then_some(sites)
}

fn nodes(terms: &[&Term]) -> Vec<Id> {
    terms.iter().map(|term| term.node).collect()
}

/// The sum of `rows` at each of `count` sites.
pub(super) fn sum_by_site(rows: Expr, sites: &[usize], count: usize) -> Expr {
    let rows = rows.reshape(sites.len());
    if sites.iter().copied().eq(0..count) {
        return rows;
    }
    let (kept, sites): (Vec<usize>, Vec<usize>) = sites.iter().enumerate().filter(|(_, site)| **site != NONE).unzip();
    if count == 1 { rows.gather(&kept).sum().broadcast(1) } else { rows.gather(&kept).group_sums(&sites, count) }
}

impl Density<'_> {
    /// The [`fixed_sites`] of `terms` among all elements of a parameter.
    pub(super) fn sites(&self, terms: &[&Term], parameter: usize) -> Option<Vec<Sites>> {
        fixed_sites(terms, self.variables[parameter].input, (0..self.parameter(parameter).shape.len()).collect())
    }

    /// Whether a parameter's elements are independent given all other parameters.
    pub fn is_independent(&self, parameter: usize) -> bool {
        let (outputs, own) = (nodes(&self.touching(&[parameter])), 0..self.parameter(parameter).shape.len());
        own.len() == 1
            || graph(|graph| trace_sites(graph, &outputs, self.variables[parameter].input, own.collect()))
                .iter()
                .all(|sites| !sites.contains(&MANY))
    }

    /// Whether the log density is a polynomial of at most the second degree in these parameters jointly.
    pub fn is_quadratic(&self, parameters: &[usize]) -> bool {
        let outputs = nodes(&self.touching(parameters));
        let mut degrees: FastMap<Id, u8> = parameters.iter().map(|&index| (self.variables[index].input, 1)).collect();
        graph(|graph| {
            graph.reachable(&outputs).into_iter().all(|id| {
                let args: Vec<u8> = graph.node(id).args().iter().map(|arg| *degrees.get(arg).unwrap_or(&0)).collect();
                let Some(&greatest @ 1..) = args.iter().max() else { return true };
                let degree = degree(graph, id, &args, greatest).filter(|&degree| degree <= 2);
                degree.map(|degree| degrees.insert(id, degree)).is_some()
            })
        })
    }
}

/// The degree of a node whose arguments have these degrees, if it is a polynomial.
fn degree(graph: &Graph, id: Id, args: &[u8], greatest: u8) -> Option<u8> {
    use Function::{Add, Divide, Multiply, Negate, Subtract};
    match (&graph.node(id).op, args) {
        (Op::Map(Add | Subtract | Negate) | Op::Gather(_) | Op::Scatter(_) | Op::Concat | Op::Sum, _)
        | (Op::Map(Divide) | Op::Lookup, [_, 0])
        | (Op::Map(Function::SELECT) | Op::Solve { .. }, [0, ..])
        | (Op::Recurrence { .. }, [_, 0, _]) => Some(greatest),
        (Op::Map(Multiply | Function::MULTIPLY_NO_NAN) | Op::Product { .. }, [a, b]) => Some(a + b),
        (Op::Map(Function::POWER), [base, 0]) if graph.values(graph.node(id).args()[1]) == Some(&[2.0]) => {
            Some(2 * base)
        }
        _ => None,
    }
}

/// `output` with `source` replaced by data. Elementwise functions and look-ups take the shape that
/// the data give them, and a look-up at known positions becomes a gather.
pub(super) fn with_data(output: Expr, source: Id, data: Expr) -> Expr {
    let (output, data) = (output.id(), data.id());
    let mut replaced = FastMap::<Id, Id>::default();
    replaced.insert(source, data);
    Expr::from_id(graph(|graph| {
        for id in graph.reachable(&[output]).into_iter().filter(|&id| id != source) {
            let node = graph.node(id).clone();
            let args: Vec<Id> = node.args().iter().map(|arg| *replaced.get(arg).unwrap_or(arg)).collect();
            let new = match node.op {
                _ if args == node.args() => continue,
                Op::Map(function) => switched(graph, function, &args),
                Op::Lookup => look_up(graph, args[0], args[1]),
                op => graph.add(op, &args, node.shape),
            };
            replaced.insert(id, new);
        }
        *replaced.get(&output).unwrap_or(&output)
    }))
}

/// Data that switch a value off also take its gradient away, which may be infinite there.
fn switched(graph: &mut Graph, function: Function, args: &[Id]) -> Id {
    let all = |arg: Id, is_zero: bool| graph.values(arg).is_some_and(|it| it.iter().all(|&x| (x == 0.0) == is_zero));
    let kept = match (function, args) {
        (Function::Multiply, _) => args.iter().copied().find(|&arg| all(arg, true)),
        (Function::SELECT, &[condition, a, b]) => {
            [(a, false), (b, true)].into_iter().find(|it| all(condition, it.1)).map(|it| it.0)
        }
        _ => None,
    };
    let whole = graph.map(function, args);
    let Some(kept) = kept else { return whole };
    let (shape, step) = (graph.shape(whole), usize::from(graph.size(kept) > 1));
    graph.gather(kept, Indices::stride(0, step, shape.len()), shape)
}

fn look_up(graph: &mut Graph, table: Id, positions: Id) -> Id {
    let (len, shape) = (graph.size(table) as f64, graph.shape(positions));
    match graph.values(positions).filter(|fixed| fixed.iter().all(|at| (0.0..len).contains(at) && at.fract() == 0.0)) {
        Some(fixed) => graph.gather(table, fixed.iter().map(|&at| at as usize).collect(), shape),
        None => graph.add(Op::Lookup, &[table, positions], shape),
    }
}

/// Whether [`with_data`] may put a vector in place of the scalar `source`.
pub(super) fn can_widen(output: Id, source: Id) -> bool {
    let mut readers = vec![source];
    graph(|graph| {
        graph.reachable(&[output]).into_iter().all(|id| {
            let (node, reads) = (graph.node(id), |arg: &Id| readers.binary_search(arg).is_ok());
            if !node.args().iter().any(reads) {
                return id != source || node.shape == Shape::Scalar;
            }
            let is_elementwise = matches!(node.op, Op::Map(_)) || node.op == Op::Lookup && !reads(&node.args()[0]);
            readers.push(id);
            is_elementwise && node.shape == Shape::Scalar
        })
    })
}
