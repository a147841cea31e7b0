//! Recursions, and users' own functions, on an [`Expr`].

use priorwise_samplers::{Dimensions, Shape};

use super::{Expr, common, with_graph};
use crate::compiler::graph::{
    Custom, Id, Joined, MAX_STATES, MOST_ARGUMENTS, Op, Operation, Primitive, Reliance, System,
};

/// The value whose elements are those of `parts`, end to end.
fn whole_of(parts: &[Id], dimensions: &Dimensions) -> Expr {
    let joined =
        if let [only] = *parts { Expr::from_id(only) } else { Expr::concat(parts.iter().copied().map(Expr::from_id)) };
    joined.reshape(dimensions.shape()).with_labels(dimensions.labels())
}

/// Scalars as values of these dimensions.
fn assembled(mut scalars: &[Id], all: Vec<Dimensions>) -> Vec<Expr> {
    all.iter().map(|it| whole_of(scalars.split_off(..it.shape().len()).unwrap_or_default(), it)).collect()
}

impl Expr {
    /// A recursion. `step` maps the states and one part of each of `inputs`, along its first axis, to the
    /// next states, and may use other values of the model. It is called once, to be traced. States have any shape.
    ///
    /// Returns each state after every step, without the initial one, and with the steps as a first axis.
    pub fn scan<const S: usize, const I: usize>(
        initial: [Self; S],
        inputs: [Self; I],
        step: impl FnOnce([Self; S], [Self; I]) -> [Self; S],
    ) -> [Self; S] {
        fn array<const N: usize>(list: &[Expr]) -> [Expr; N] {
            std::array::from_fn(|position| list[position])
        }
        array(&Self::scan_list(&initial, &inputs, |states, inputs| step(array(states), array(inputs)).into()))
    }

    /// [`scan`](Self::scan) with numbers of states and inputs that are known only at run time.
    pub fn scan_list(initial: &[Self], inputs: &[Self], step: impl FnOnce(&[Self], &[Self]) -> Vec<Self>) -> Vec<Self> {
        let fault = initial.iter().chain(inputs).find_map(|expr| expr.fault());
        let scanned = fault.map_or_else(|| Self::scanned(initial, inputs, step), Err);
        scanned.unwrap_or_else(|reason| vec![Self::invalid(reason); initial.len()])
    }

    /// Each element of a state or of an input becomes a scalar of its own.
    fn scanned(
        initial: &[Self],
        inputs: &[Self],
        step: impl FnOnce(&[Self], &[Self]) -> Vec<Self>,
    ) -> Result<Vec<Self>, String> {
        let firsts: Vec<_> = inputs.iter().filter_map(|input| input.dimensions().axes().into_iter().next()).collect();
        let time = (!firsts.is_empty())
            .then(|| common(&firsts))
            .ok_or("a scan needs a vector input, which gives its length")??;
        let (len, count) = (time.shape().len(), initial.iter().map(|state| state.len()).sum());
        if count > MAX_STATES {
            return Err(format!("a scan may have {MAX_STATES} states at most, counting each element, not {count}"));
        }
        let of_states: Vec<Dimensions> = initial.iter().map(|state| state.dimensions()).collect();
        let of_inputs: Vec<Dimensions> =
            inputs.iter().map(|it| it.dimensions().axes().into_iter().skip(1).collect()).collect();
        let starts = initial.iter().flat_map(|state| (0..state.len()).map(|at| state.bare().at(at).id()));
        let columns = inputs.iter().zip(&of_inputs).flat_map(|(input, part)| {
            (0..part.shape().len()).map(move |at| match input.shape() {
                Shape::Scalar => input.broadcast(len).id(),
                _ => input.bare().slice(at * len..(at + 1) * len).id(),
            })
        });
        let (starts, columns): (Vec<Id>, Vec<Id>) = (starts.collect(), columns.collect());
        let opened = with_graph(|graph| (graph.open_scan(count, columns.len()), graph.labelling.reliances.len()));
        let (scan, known) = opened.ok_or("no model is being built")?;

        let mut next = step(&assembled(&scan.states, of_states.clone()), &assembled(&scan.inputs, of_inputs));
        if next.len() != initial.len() {
            let message = format!("a scan has {} states, but its step gives {}", initial.len(), next.len());
            next = vec![Self::invalid(message); initial.len()];
        }
        let next: Vec<Self> = next.iter().zip(of_states).map(|(next, state)| next.broadcast(state)).collect();
        let (fault, ids) =
            (next.iter().find_map(|next| next.fault()), Vec::from_iter(next.iter().map(|next| next.id())));
        let over_time: Vec<Dimensions> = next.iter().map(|next| (time.clone(), next.dimensions()).into()).collect();
        let closed = with_graph(|graph| {
            let next = fault.map_or_else(|| graph.unrolled(&scan, &ids), Err);
            let next = next.unwrap_or_else(|reason| vec![graph.invalid(reason); count]);
            (
                graph.close_scan(&scan, [&starts, &columns, &next], len, false),
                graph.labelling.reliances[known..].to_vec(),
            )
        });
        // The nodes of the step are gone, so what they relied on passes to the results.
        let (states, inside) = closed.unwrap_or_default();
        let finish = |state: Self| {
            let state = state.relying(time.along(0), Reliance::Order);
            inside.iter().fold(state, |state, (_, labels, reliance)| state.relying([labels], *reliance))
        };
        let results = over_time.into_iter().zip(initial).scan(&states[..], |rest, (dimensions, start)| {
            Some(finish(whole_of(rest.split_off(..start.len())?, &dimensions)))
        });
        Ok(results.collect())
    }

    /// Traces functions of some scalar `unknowns` and of one row of the matrix `inputs`, each with `outputs` results.
    /// Also returns all that they read from the model, with a row for each of those rows.
    pub(crate) fn system(
        [unknowns, outputs]: [usize; 2],
        inputs: Self,
        parts: impl FnOnce(Self, Self) -> Vec<Self>,
    ) -> Result<(System, Self), String> {
        inputs.fault().map_or(Ok(()), Err)?;
        let (len, labels) = (inputs.shape().rows(), inputs.dimensions().axes().pop().unwrap_or_else(|| 0.into()));
        let columns = Vec::from_iter((0..inputs.shape().columns()).map(|column| inputs.bare().column(column).id()));
        let scan = with_graph(|graph| graph.open_scan(unknowns, columns.len())).ok_or("no model is being built")?;
        let parts = parts(whole_of(&scan.states, &unknowns.into()), whole_of(&scan.inputs, &labels));
        let misfit = |part: &Self| format!("the function must give {outputs} values, but gives a {}", part.shape());
        let fault =
            parts.iter().find_map(|part| part.fault().or_else(|| (part.len() != outputs).then(|| misfit(part))));
        let ids = Vec::from_iter(parts.iter().map(|part| part.id()));
        let closed = with_graph(|graph| {
            let results = fault
                .map_or_else(|| graph.unrolled(&scan, &ids), Err)
                .unwrap_or_else(|reason| vec![graph.invalid(reason)]);
            graph
                .close_function(&scan, &columns, &results, len)
                .map_err(|id| graph.fault(id).unwrap_or_default().to_owned())
        });
        let (body, read) = closed.ok_or("no model is being built")??;
        let read = Vec::from_iter(read.into_iter().map(Self::from_id));
        let active = (0..read.len()).filter(|&position| !read[position].is_data()).collect();
        let spread = |value: &Self| if value.len() == len { value.reshape(len) } else { value.at(0).broadcast(len) };
        Ok((System::new(&body, unknowns, outputs, active), Self::concat(read.iter().map(spread))))
    }

    /// Applies a function of your own, which supplies its derivative, to from 1 to 64 arguments.
    pub fn apply(primitive: impl Primitive, arguments: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let arguments: Vec<Self> = arguments.into_iter().map(Into::into).collect();
        let custom = Custom::new(primitive, arguments.len());
        let ids: Vec<Id> = arguments.iter().map(|argument| argument.id()).collect();
        let result = Self::derive([], |graph, []| {
            if let Some(fault) = graph.first_fault(&ids) {
                return Ok(fault);
            }
            if !(1..=MOST_ARGUMENTS).contains(&ids.len()) {
                return Err(format!("a primitive takes 1 to {MOST_ARGUMENTS} arguments, not {}", ids.len()));
            }
            let shape = custom.primitive().shape(&ids.iter().map(|&id| graph.shape(id)).collect::<Vec<_>>())?;
            let result = graph.add(Op::Custom(custom.clone()), &ids, shape);
            if let Some(values) = graph.values(result).filter(|values| values.iter().any(|x| x.is_nan())) {
                let (arg, scratch) =
                    (|at: usize| graph.values(ids[at]).unwrap_or_default(), custom.primitive().scratch_len());
                custom.forward(arg, &mut values.to_vec(), &mut vec![0.0; scratch])?;
            }
            Ok(result)
        });
        result.mixing(&arguments)
    }

    /// [`apply`](Self::apply) for an [`Operation`], which takes any number of arguments end to end.
    pub fn custom(operation: impl Operation, arguments: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let arguments: Vec<Self> = arguments.into_iter().map(Into::into).collect();
        let (shapes, joined): (Vec<_>, _) = (arguments.iter().map(|it| it.shape()).collect(), Self::concat(arguments));
        if joined.fault().is_some() {
            return joined;
        }
        let shape = operation.shape(&shapes);
        Self::apply(Joined(operation, shape), [joined])
    }
}
