//! `${NAME}` and `${NAME:-default}` in a job's values.

use std::collections::HashMap;

use crate::secrets::Secrets;
use crate::{Error, Result};

/// Values for a job's variables. Those not set here come from the environment.
#[derive(Default, Clone)]
pub struct Variables(HashMap<String, String>);

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Variables {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl Variables {
    /// Works on one parsed value, so a variable can never add structure to the job. `$${` is a plain `${`.
    pub(super) fn substitute(&self, text: &str, secrets: &mut Secrets) -> Result<String> {
        let (mut done, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            done.push_str(before);
            if before.ends_with('$') {
                done.push('{');
                rest = after;
                continue;
            }
            let unclosed =
                || Error::job("a `${` is never closed").remedy("write ${NAME}, or $${ for the characters themselves");
            let (inside, tail) = after.split_once('}').ok_or_else(unclosed)?;
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
            let value = self
                .0
                .get(name)
                .cloned()
                .or_else(|| std::env::var(name).ok())
                .filter(|value| !value.is_empty() || default.is_none());
            let value = value.or(default.map(str::to_owned)).ok_or_else(|| {
                Error::job(format!("the variable {name} is not set"))
                    .remedy(format!("set it in the environment, or pass --set {name}=VALUE"))
            })?;
            secrets.note(name, &value);
            done.push_str(&value);
            rest = tail;
        }
        Ok(done + rest)
    }
}
