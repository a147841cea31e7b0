//! A graph compiled for repeated evaluation.

use fearless_simd::Level;

use super::graph::{Graph, Id, Op};

/// How to compile.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    /// Whether a sum of squares may be replaced by its sufficient statistics.
    pub(crate) sufficient_statistics: bool,
    /// The vector instructions to use.
    pub(crate) level: Level,
}

impl Default for Options {
    fn default() -> Self {
        Self { sufficient_statistics: true, level: Level::new() }
    }
}

/// The steps that compute some nodes from the flat input vector.
#[derive(Debug)]
pub(crate) struct Program {
    graph: Graph,
    order: Vec<Id>,
    outputs: Vec<Id>,
    inputs: Vec<Id>,
}

/// One thread's memory for a [`Program`].
#[derive(Clone, Debug)]
pub(crate) struct Workspace(Vec<Vec<f64>>);

impl Program {
    /// Computes `outputs`, none of which may have a fault.
    pub(crate) fn values(graph: &Graph, outputs: &[Id], _: Options) -> Self {
        Self { graph: graph.clone(), order: graph.reachable(outputs), outputs: outputs.to_vec(), inputs: Vec::new() }
    }

    /// Computes the scalar `output` and its gradient with respect to the input nodes `inputs`.
    pub(crate) fn gradient(graph: &Graph, output: Id, inputs: &[Id], options: Options) -> Self {
        Self { inputs: inputs.to_vec(), ..Self::values(graph, &[output], options) }
    }

    pub(crate) fn workspace(&self) -> Workspace {
        Workspace(vec![Vec::new(); self.graph.len()])
    }

    /// Writes the outputs end to end.
    pub(crate) fn evaluate(&self, workspace: &mut Workspace, input: &[f64], output: &mut [f64]) {
        for &id in &self.order {
            let node = self.graph.node(id);
            let args: Vec<&[f64]> = node.args().iter().map(|arg| &workspace.0[arg.index()][..]).collect();
            workspace.0[id.index()] = match node.op {
                Op::Input(offset) => input[offset..][..node.shape.len()].to_vec(),
                _ => self.graph.values(id).map_or_else(|| node.op.evaluated(&args, node.shape.len()), <[f64]>::to_vec),
            };
        }
        output.iter_mut().zip(self.outputs.iter().flat_map(|id| &workspace.0[id.index()])).for_each(|(x, y)| *x = *y);
    }

    /// The first element of the first output.
    pub(crate) fn value(&self, workspace: &mut Workspace, input: &[f64]) -> f64 {
        let mut value = [0.0];
        self.evaluate(workspace, input, &mut value);
        value[0]
    }

    /// Writes the derivatives, by central differences, to the inputs' own places in `gradient`.
    pub(crate) fn value_and_gradient(&self, workspace: &mut Workspace, input: &[f64], gradient: &mut [f64]) -> f64 {
        let mut point = input.to_vec();
        for &id in &self.inputs {
            let Op::Input(offset) = self.graph.node(id).op else { continue };
            for index in offset..offset + self.graph.size(id) {
                let step = 1e-6 * input[index].abs().max(1.0);
                let [low, high, _] = [-step, step, 0.0].map(|shift| {
                    point[index] = input[index] + shift;
                    self.value(workspace, &point)
                });
                gradient[index] = (high - low) / (2.0 * step);
            }
        }
        self.value(workspace, input)
    }
}
