//! Serde for draws, which keeps NaN and the infinities even in formats that have no such numbers.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Draws, Layout, Metadata};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Draws")]
struct Stored<'a> {
    layout: Layout,
    metadata: Metadata,
    chains: Vec<Chain<'a>>,
}

impl Serialize for Draws {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let chains = self.chains.iter().map(|chain| Chain(chain.into())).collect();
        Stored { layout: self.layout.clone(), metadata: self.metadata.clone(), chains }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Draws {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { layout, metadata, chains } = Stored::deserialize(deserializer)?;
        let chains = chains.into_iter().map(|chain| chain.0.into_owned()).collect();
        Ok(Self::new(layout, chains).map_err(de::Error::custom)?.with_metadata(metadata))
    }
}

struct Chain<'a>(Cow<'a, [f64]>);

impl Serialize for Chain<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|&value| Number(value)))
    }
}

impl<'de> Deserialize<'de> for Chain<'_> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Vec::<Number>::deserialize(deserializer)?.into_iter().map(|number| number.0).collect()))
    }
}

/// A number, or in a text format one of the strings `NaN`, `inf` and `-inf`.
struct Number(f64);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serializer.is_human_readable() && !self.0.is_finite() {
            true => serializer.collect_str(&self.0),
            false => serializer.serialize_f64(self.0),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.is_human_readable() {
            true => deserializer.deserialize_any(NumberVisitor).map(Self),
            false => f64::deserialize(deserializer).map(Self),
        }
    }
}

struct NumberVisitor;

impl de::Visitor<'_> for NumberVisitor {
    type Value = f64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, \"NaN\", \"inf\" or \"-inf\"")
    }

    fn visit_f64<E>(self, value: f64) -> Result<f64, E> {
        Ok(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<f64, E> {
        Ok(value as f64)
    }

    fn visit_u64<E>(self, value: u64) -> Result<f64, E> {
        Ok(value as f64)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<f64, E> {
        text.parse().map_err(|_| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}
