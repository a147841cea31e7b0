//! The Bayesian Interchange Format, version 0.15 (Cozman, 1998).

mod names;
mod read;
mod tokens;

use std::io::Write;
use std::path::Path;

use super::BayesianNetwork;
use crate::draws::Staged;
use crate::error::{Error, Result};
use crate::table::file_error;

impl BayesianNetwork {
    /// Reads a BIF file. Properties are skipped, and rows are treated as in
    /// [`table`](super::BayesianNetworkBuilder::table). An error gives the line at fault.
    pub fn read_bif(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        parse(&std::fs::read(path).map_err(Error::io(path))?, path)
    }

    /// As [`read_bif`](Self::read_bif), from the content of a file.
    pub fn from_bif(content: impl AsRef<[u8]>) -> Result<Self> {
        parse(content.as_ref(), Path::new("BIF text"))
    }

    /// Writes [`to_bif`](Self::to_bif) to a file. A failed write leaves an earlier file whole.
    pub fn write_bif(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, text) = (path.as_ref(), self.to_bif()?);
        Staged::write(path, |file| file.write_all(text.as_bytes()))?.commit()
    }

    /// The network, without its evidence, as BIF text that reads back bit for bit. A name that
    /// other programs would not read, such as that of a variable with a space in it, is an error.
    pub fn to_bif(&self) -> Result<String> {
        let mut text = String::from("network unknown {\n}\n");
        for variable in self.variables() {
            names::check_variable(variable.name())?;
            variable.states().iter().try_for_each(|state| names::check_state(state))?;
            let (name, size, states) = (variable.name(), variable.states().len(), variable.states().join(", "));
            text += &format!("variable {name} {{\n  type discrete [ {size} ] {{ {states} }};\n}}\n");
        }
        for (node, variable) in self.variables().iter().enumerate() {
            let parents: Vec<usize> = self.parents_of(node).collect();
            let given = if parents.is_empty() {
                String::new()
            } else {
                format!(" | {}", self.parents(variable.name())?.join(", "))
            };
            text += &format!("probability ( {}{given} ) {{\n", variable.name());
            for (row, probabilities) in self.factors[node].potential.scaled.chunks(self.size(node)).enumerate() {
                let states = self.variables.states_at(&parents, row).join(", ");
                let label = if parents.is_empty() { "table".into() } else { format!("({states})") };
                let numbers: Vec<String> = probabilities.iter().map(|probability| format!("{probability:?}")).collect();
                text += &format!("  {label} {};\n", numbers.join(", "));
            }
            text += "}\n";
        }
        Ok(text)
    }
}

fn parse(content: &[u8], path: &Path) -> Result<BayesianNetwork> {
    let text = std::str::from_utf8(content).map_err(|fault| {
        let line = content[..fault.valid_up_to()].split(|&byte| byte == b'\n').count();
        (line as u64, "this is not UTF-8 text; decompress the file, or save it as UTF-8".into())
    });
    text.and_then(read::network).map_err(|(line, cause)| file_error(path, Some(line), cause))
}
