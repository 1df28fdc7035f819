//! How names are matched, made unique and shown.

use std::collections::HashSet;

use crate::{Error, Result};

/// The form in which two column names are compared.
pub fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}

/// Whether one of the names, as a job gives them, means the heading.
pub fn is_among(heading: &str, names: &[String]) -> bool {
    names.iter().any(|name| fold(name) == fold(heading))
}

/// Whether some SQL or a list of terms has the heading in it anywhere, perhaps in quoted parts.
pub fn mentions(wording: &str, heading: &str) -> bool {
    // The lower case of a sigma depends on what follows it.
    let bare = |text: &str| text.to_lowercase().replace('ς', "σ");
    let wording = bare(wording);
    heading.split(['.', '"', '`', '\'']).all(|part| wording.contains(bare(part).trim()))
}

/// `Credit Limit` and `credit_limit` are one heading.
pub fn squashed(heading: &str) -> String {
    fold(heading).replace([' ', '_', '-', '.'], "")
}

/// The name that `wanted` means. An exact match wins over one in another case or with outer spaces.
pub fn find<'a>(names: &[&'a str], wanted: &str) -> Result<Option<&'a str>> {
    if let Some(name) = names.iter().find(|name| **name == wanted) {
        return Ok(Some(name));
    }
    let folded = fold(wanted);
    match names.iter().filter(|name| fold(name) == folded).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [name] => Ok(Some(name)),
        [first, second, ..] => {
            Err(Error::job(format!("{} could mean {} or {}", quoted(wanted), quoted(first), quoted(second)))
                .remedy("spell it exactly as the one that you mean")
                .about(wanted))
        }
    }
}

/// The mistake of naming a `what` that does not exist.
pub fn unknown(what: &str, wanted: &str, known: &[&str]) -> Error {
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&fold(name), &fold(wanted));
    let closest = known.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let remedy = match closest {
        Some(name) if likeness(name) >= 0.6 => format!("did you mean {}?", quoted(name)),
        Some(_) => format!("use one of {}", listed(known)),
        None => "remove it".to_owned(),
    };
    Error::job(format!("there is no {what} {}", quoted(wanted))).remedy(remedy).about(wanted)
}

/// Headings as column names: a blank one becomes `column_N`, and a repeated one gets a number.
pub fn from_headings<'a>(headings: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let headings: Vec<_> =
        headings.into_iter().map(|text| text.trim_matches(|c: char| c.is_whitespace() || c == '\0')).collect();
    let given: HashSet<_> = headings.iter().copied().collect();
    let (mut taken, mut next) = (HashSet::new(), std::collections::HashMap::new());
    let name = |(at, heading): (usize, &&str)| {
        let stem = if heading.is_empty() { format!("column_{}", at + 1) } else { (*heading).to_owned() };
        let is_free = |name: &String| !taken.contains(name) && (name == heading || !given.contains(name.as_str()));
        let numbers = next.entry(stem.clone()).or_insert(2..);
        let name = std::iter::once(stem.clone())
            .chain(numbers.map(|nth| format!("{stem}_{nth}")))
            .find(is_free)
            .unwrap_or(stem);
        taken.insert(name.clone());
        name
    };
    headings.iter().enumerate().map(name).collect()
}

/// The columns of several tables, lined up by name.
#[derive(Default)]
pub struct Lineup {
    pub names: Vec<String>,
    folded: Vec<String>,
}

impl Lineup {
    /// Adds a table's columns, and returns the place of each among [`Self::names`].
    pub fn add(&mut self, columns: &[&str]) -> Vec<usize> {
        let exact = |(at, name): (usize, &&str)| match self.names.get(at) {
            Some(known) if known == name => Some(at),
            _ => self.names.iter().position(|known| known == name),
        };
        let exact: Vec<_> = columns.iter().enumerate().map(exact).collect();
        let mut taken: HashSet<usize> = exact.iter().flatten().copied().collect();
        let place = |(name, exact): (&&str, Option<usize>)| {
            let slot = exact.unwrap_or_else(|| {
                let folded = fold(name);
                (0..self.names.len()).find(|slot| self.folded[*slot] == folded && !taken.contains(slot)).unwrap_or_else(
                    || {
                        self.names.push((*name).to_owned());
                        self.folded.push(folded);
                        self.names.len() - 1
                    },
                )
            });
            taken.insert(slot);
            slot
        };
        columns.iter().zip(exact).map(place).collect()
    }
}

pub fn as_strs(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

/// Text that is safe to show on a terminal: control characters are escaped, and the end is cut at `limit`.
pub fn printable(text: &str, limit: usize) -> String {
    let mut shown = String::new();
    for (at, c) in text.chars().enumerate() {
        match c {
            _ if at == limit => return shown + "…",
            _ if c.is_control() => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    shown
}

pub fn quoted(text: &str) -> String {
    format!("`{}`", printable(text, 80))
}

pub fn listed(names: &[&str]) -> String {
    const SHOWN: usize = 30;
    let list = names.iter().take(SHOWN).map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
    if names.len() > SHOWN { format!("{list} and {} more", names.len() - SHOWN) } else { list }
}

/// `1 row`, `2 rows`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blank_and_repeated_headings_never_take_a_given_name() {
        assert_eq!(from_headings(["a", "a", " a_2 ", "", "column_4"]), ["a", "a_3", "a_2", "column_4_2", "column_4"]);
    }

    #[test]
    fn an_exact_name_wins_its_place_in_a_lineup() {
        let mut lineup = Lineup::default();
        assert_eq!(lineup.add(&["id", "Name"]), [0, 1]);
        assert_eq!(lineup.add(&["NAME", "Name", "ID"]), [2, 1, 0]);
    }
}
