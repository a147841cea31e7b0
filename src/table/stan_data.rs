//! Data in CmdStan's JSON format: an object of numbers and of nested lists of them.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use nalgebra::DMatrix;
use priorwise_samplers::Shape;
use priorwise_samplers::space::indices_of;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::Value;

use super::{MOST_BYTES, file_error, quoted, whole_number};
use crate::error::{Error, Result};
use crate::text::listing;

/// The variables of one of Stan's data files.
///
/// ```
/// use priorwise::table::StanData;
/// let data = StanData::parse(r#"{"N": 2, "group": [2, 1], "X": [[1, 2, 3], [4, 5, Inf]]}"#)?;
/// assert_eq!((data.integer::<usize>("N")?, data.indices("group")?), (2, vec![1, 0]));
/// assert_eq!(data.matrix("X")?[(1, 2)], f64::INFINITY);
/// # Ok::<(), priorwise::Error>(())
/// ```
#[derive(Clone)]
pub struct StanData {
    path: PathBuf,
    /// A variable that cannot be read is an error only if it is asked for.
    variables: BTreeMap<String, Result<(Shape, Vec<f64>), String>>,
}

impl StanData {
    /// Reads a file. The members of a tuple `t` are named `t.1`, `t.2` and so on.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut text) = (path.as_ref(), String::new());
        let read =
            std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_string(&mut text));
        match read.map_err(Error::io(path))? {
            ..=MOST_BYTES => Self::of_text(path.into(), &text),
            _ => Err(file_error(path, None, "the file is larger than 2 GiB")),
        }
    }

    /// [`read`](Self::read) for text in memory.
    pub fn parse(text: &str) -> Result<Self> {
        Self::of_text("the data".into(), text)
    }

    fn of_text(path: PathBuf, text: &str) -> Result<Self> {
        let text = with_words_quoted(text.trim_start_matches('\u{feff}'));
        let mut parser = serde_json::Deserializer::from_str(&text);
        let members = parser.deserialize_map(Members).and_then(|members| parser.end().map(|()| members));
        let mut members = members.map_err(|error| {
            let cause = error.to_string();
            let cause = cause.rsplit_once(" at line ").map_or(&*cause, |it| it.0);
            file_error(&path, Some(error.line() as u64), format!("not JSON data at column {}: {cause}", error.column()))
        })?;
        let mut variables = BTreeMap::new();
        while let Some((name, value)) = members.pop() {
            if let Value::Object(tuple) = value {
                members.extend(tuple.into_iter().map(|(member, value)| (format!("{name}.{member}"), value)));
            } else if variables.insert(name.clone(), array_of(&value)).is_some() {
                return Err(file_error(&path, None, format!("{} is given twice", quoted(&name))));
            }
        }
        Ok(Self { path, variables })
    }

    /// The names of the variables, sorted.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.variables.keys().map(String::as_str)
    }

    /// A variable of any rank, with its first index running fastest: `Expr::from(values).reshape(shape)`.
    pub fn array(&self, name: &str) -> Result<(Shape, &[f64])> {
        match self.variables.get(name) {
            Some(Ok((shape, values))) => Ok((*shape, values)),
            Some(Err(reason)) => Err(self.error(name, reason)),
            None => {
                let known = listing(self.variables.keys().map(|known| quoted(known)), 20);
                Err(file_error(&self.path, None, format!("no variable is named `{name}`; the names here are {known}")))
            }
        }
    }

    /// A single number.
    pub fn number(&self, name: &str) -> Result<f64> {
        Ok(self.of_rank(name, 0, "a number")?.1[0])
    }

    /// A single whole number, as any type that holds it.
    pub fn integer<T: TryFrom<i64>>(&self, name: &str) -> Result<T> {
        let value = self.number(name)?;
        whole_number(value).map_err(|reason| self.error(name, format!("is {value}, which {reason}")))
    }

    /// A list of numbers.
    pub fn numbers(&self, name: &str) -> Result<&[f64]> {
        Ok(self.of_rank(name, 1, "a list of numbers")?.1)
    }

    /// A list of indices, which the file counts from 1 and the result from 0.
    pub fn indices(&self, name: &str) -> Result<Vec<usize>> {
        let index = |(row, &value): (usize, &f64)| {
            let index = whole_number::<usize>(value).ok().and_then(|index| index.checked_sub(1));
            index.ok_or_else(|| self.error(name, format!("is {value} in row {}, but an index counts from 1", row + 1)))
        };
        self.numbers(name)?.iter().enumerate().map(index).collect()
    }

    /// A list of rows.
    pub fn matrix(&self, name: &str) -> Result<DMatrix<f64>> {
        let (shape, values) = self.of_rank(name, 2, "a list of rows")?;
        Ok(DMatrix::from_column_slice(shape.rows(), shape.columns(), values))
    }

    fn of_rank(&self, name: &str, rank: usize, wanted: &str) -> Result<(Shape, &[f64])> {
        match self.array(name)? {
            // An empty list stands for an empty array of any rank.
            (shape, values) if shape.rank() == rank || (rank > 0 && shape == Shape::Vector(0)) => Ok((shape, values)),
            (shape, _) => Err(self.error(name, format!("is a {shape}, not {wanted}"))),
        }
    }

    fn error(&self, name: &str, cause: impl fmt::Display) -> Error {
        file_error(&self.path, None, format!("`{name}` {cause}"))
    }
}

impl fmt::Debug for StanData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "data of {}", listing(self.variables.keys(), 20))
    }
}

/// The members of an object, with any that repeat.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, Value)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with a member for each variable")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

/// Stan takes `NaN`, `Inf` and `Infinity` without quotation marks too, and JSON does not.
fn with_words_quoted(mut text: &str) -> String {
    let (mut quoted, mut is_in_string) = (String::with_capacity(text.len()), false);
    while let Some(first) = text.chars().next() {
        let word = || ["NaN", "Infinity", "Inf", "-Infinity", "-Inf"].into_iter().find(|word| text.starts_with(word));
        let word = (!is_in_string && matches!(first, 'N' | 'I' | '-')).then(word).flatten();
        let len = match (word, text.bytes().position(|byte| !matches!(byte, b'0'..=b'9' | b' ' | b',' | b'.'))) {
            (Some(word), _) => word.len(),
            (None, Some(0)) => text.chars().take(1 + usize::from(first == '\\')).map(char::len_utf8).sum(),
            (None, plain) => plain.unwrap_or(text.len()),
        };
        let mark = if word.is_some() { "\"" } else { "" };
        quoted.extend([mark, &text[..len], mark]);
        (text, is_in_string) = (&text[len..], is_in_string != (first == '"'));
    }
    quoted
}

/// An error completes a sentence that begins with the variable's name.
fn array_of(value: &Value) -> Result<(Shape, Vec<f64>), String> {
    let (mut extents, mut level) = (Vec::new(), vec![value]);
    while let Some(len) = level.first().and_then(|first| Some(first.as_array()?.len())) {
        let lists =
            level.iter().map(|list| list.as_array().filter(|list| list.len() == len)).collect::<Option<Vec<_>>>();
        level = lists.ok_or("has lists of different lengths")?.into_iter().flatten().collect();
        extents.push(len);
    }
    let number = |element: usize| {
        let offset =
            indices_of(&extents, element).zip(&extents).fold(0, |offset, (index, extent)| offset * extent + index);
        let found = match level[offset] {
            Value::String(word) => {
                word.parse().ok().filter(|number: &f64| !number.is_finite() && !word.contains(char::is_numeric))
            }
            Value::Bool(flag) => Some(f64::from(*flag)),
            other => other.as_f64(),
        };
        let place = || Shape::of(&extents).label(if extents.is_empty() { "" } else { " at " }, element);
        found.ok_or_else(|| format!("holds {}{}, which is not a number", quoted(&level[offset].to_string()), place()))
    };
    Ok((Shape::of(&extents), (0..level.len()).map(number).collect::<Result<_, _>>()?))
}
