//! Reads options from nodes through serde, with the job file's shorthands: one item stands for a
//! list, and the first option for all of them. Every error gets its node's place.

use std::fmt::Display;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{
    self, DeserializeSeed, Deserializer, EnumAccess, IntoDeserializer, Unexpected, VariantAccess, Visitor,
};

use super::node::{Node, Value};
use crate::format::TEXT_OR_MORE;
use crate::names::{listed, quoted, unknown};
use crate::{Error, Result};

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::job("this value cannot be used").remedy(message.to_string())
    }

    fn invalid_type(found: Unexpected, expected: &dyn de::Expected) -> Self {
        let found = match found {
            Unexpected::Seq => "a list",
            Unexpected::Map => "a map",
            Unexpected::Unit => "an empty value",
            _ => "this value",
        };
        Self::job(format!("{found} does not belong here")).remedy(format!(
            "write {}",
            expected.to_string().replace("a string", "one value").replace("path string", "a path")
        ))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::job(format!("the option `{field}` is missing")).remedy("add it")
    }
}

/// Refuses every key of a map that is not among `known`.
pub fn check_keys(entries: &[(Node, Node)], known: &[&str]) -> Result<()> {
    let strangers = entries.iter().filter(|(key, _)| !key.text().is_some_and(|key| known.contains(&key)));
    Error::gather(strangers.map(|(key, value)| {
        let error = unknown("option", key.text().unwrap_or_default(), known).at(&key.span);
        if value.is_null() && entries.len() > 1 { error.remedy(COMMA_REMEDY) } else { error }
    }))
}

const COMMA_REMEDY: &str = "inside { }, a comma ends a value: put quotes around the whole value, or [ ] around a list";

impl Node {
    fn scalar(&self, visitor: &dyn de::Expected) -> Result<&str> {
        match &self.value {
            Value::Scalar { text, .. } if !self.is_null() || text == "null" => Ok(text),
            Value::Scalar { .. } => Err(Error::job("a value is missing").remedy(format!("add it; {COMMA_REMEDY}"))),
            Value::List(_) => Err(de::Error::invalid_type(Unexpected::Seq, visitor)),
            Value::Map(_) => Err(de::Error::invalid_type(Unexpected::Map, visitor)),
        }
    }

    fn parsed<T: std::str::FromStr>(&self, expected: &str) -> Result<T> {
        self.scalar(&expected)?
            .to_lowercase()
            .parse()
            .map_err(|_| Error::job(format!("this is not {expected}")).remedy(format!("write {expected}")))
    }

    fn placed<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        read().map_err(|error| error.at(&self.span))
    }
}

impl<'de> IntoDeserializer<'de, Error> for &'de Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! parse {
    ($($method:ident $visit:ident $expected:literal),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.placed(|| visitor.$visit(self.parsed($expected)?))
        }
    )*};
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Error;

    parse!(deserialize_bool visit_bool "true or false", deserialize_u8 visit_u8 "a small whole number", deserialize_u64 visit_u64 "a whole number", deserialize_f64 visit_f64 "a number");

    serde::forward_to_deserialize_any!(i8 i16 i32 i64 u16 u32 f32 char bytes byte_buf unit unit_struct tuple tuple_struct ignored_any);

    /// Types a plain value by its looks, as a MongoDB filter needs.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.placed(|| match &self.value {
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
            _ if self.is_null() => visitor.visit_unit(),
            Value::Scalar { text, is_plain } => match serde_json::from_str(text).ok().filter(|_| *is_plain) {
                Some(serde_json::Value::Bool(value)) => visitor.visit_bool(value),
                Some(serde_json::Value::Number(number)) => match (number.as_i64(), number.as_f64()) {
                    (Some(whole), _) => visitor.visit_i64(whole),
                    (None, Some(float)) if text.contains('.') => visitor.visit_f64(float),
                    _ => visitor.visit_str(text),
                },
                _ => visitor.visit_str(text),
            },
        })
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.placed(|| {
            let text = self.scalar(&visitor)?;
            visitor.visit_str(text)
        })
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.placed(|| if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        match (name, &self.value) {
            (TEXT_OR_MORE, Value::Scalar { .. }) => self.deserialize_str(visitor),
            (TEXT_OR_MORE, _) => self.deserialize_any(visitor),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.placed(|| visitor.visit_seq(SeqDeserializer::new(self.items().iter())))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.placed(|| match self.entries() {
            Some(entries) => visitor.visit_map(MapDeserializer::new(entries.iter().map(|(key, value)| (key, value)))),
            None => Err(Error::job("a map is needed here").remedy("write it as { name: value }")),
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.entries() {
            Some(entries) => check_keys(entries, fields).and_then(|()| self.deserialize_map(visitor)),
            None => self.placed(|| {
                visitor.visit_map(MapDeserializer::new(std::iter::once((fields[0], self)).filter(|_| !self.is_null())))
            }),
        }
    }

    /// A choice is its name, or a map from its name to its options.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        kind: &'static str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let choice = match self.entries() {
            None => Choice { name: self, options: None },
            Some([(name, options)]) => Choice { name, options: Some(options) },
            Some(entries) => {
                let problem = Error::job(format!("one name belongs here, and there are {}", entries.len()));
                return Err(problem
                    .remedy("start each step with its own `-`, and indent its options below it")
                    .at(&self.span));
            }
        };
        choice.name.placed(|| match choice.name.scalar(&"a name")? {
            name if choices.contains(&name) => visitor.visit_enum(choice),
            name if kind == "step" => Err(unknown(kind, name, choices)),
            name => Err(Error::job(format!("{} is not a choice here", quoted(name)))
                .remedy(format!("use one of {}", listed(choices)))),
        })
    }
}

#[derive(Clone, Copy)]
struct Choice<'de> {
    name: &'de Node,
    options: Option<&'de Node>,
}

impl<'de> EnumAccess<'de> for Choice<'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(self.name)?, self))
    }
}

impl<'de> VariantAccess<'de> for Choice<'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        self.options.map_or(Ok(()), |options| {
            Err(Error::job("this choice takes no options").remedy("write its name alone").at(&options.span))
        })
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        match self.options.filter(|options| !options.is_null()) {
            Some(options) => seed.deserialize(options),
            None => seed.deserialize(MapDeserializer::new(std::iter::empty::<(&Node, &Node)>())),
        }
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.options.unwrap_or(self.name).deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.options.unwrap_or(self.name).deserialize_struct("", fields, visitor)
    }
}
