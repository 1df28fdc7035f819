use std::borrow::Cow;

use hashbrown::HashMap;
use indexmap::IndexMap;
use polars::prelude::*;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

use super::composing::composed;
use super::{Reach, Step, ensure, ensure_some};
use crate::matching::Normalize;
use crate::names::{counted, quoted};
use crate::{Context, Error, Result, Table};

/// Tidies text, in the order of the options. What ends up empty is null.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CleanText {
    /// The columns to clean.
    pub columns: Vec<String>,
    /// By default `nfc`.
    pub form: Option<Form>,
    /// Regular expressions, each with what replaces its matches. `$1` is the first group.
    pub replace: IndexMap<String, String>,
    /// Takes out outer, repeated and zero-width spaces. On by default.
    pub trim: Option<bool>,
    /// The letter case to give them.
    pub case: Option<Case>,
    /// Each value with its other spellings, which match whole cells in any letter case.
    pub synonyms: IndexMap<String, Vec<String>>,
    /// A table of more: its first column has a spelling, and its second the value.
    pub synonyms_from: Option<String>,
}

/// A Unicode normal form.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    Nfc,
    Nfd,
    /// Also makes full-width letters, ligatures and the like plain.
    Nfkc,
    Nfkd,
    /// As written.
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Case {
    Lower,
    Upper,
    /// A capital starts each word.
    Title,
}

/// A job's regular expression.
pub(super) fn regex(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|cause| {
        let cause = cause.to_string();
        let problem = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::job(format!("{} is not a regular expression: {problem}", quoted(pattern)))
            .remedy(r"put it in single quotes, and a backslash before any of ( ) [ . * + ? $ that stands for itself")
            .about(pattern)
    })
}

impl Step for CleanText {
    fn name(&self) -> &str {
        "clean_text"
    }

    fn reach(&self) -> Reach {
        Reach::Row
    }

    fn tables(&self) -> Vec<&str> {
        self.synonyms_from.as_deref().into_iter().collect()
    }

    fn check(&self) -> Result<()> {
        ensure_some(&self.columns, "columns")?;
        self.replacements().and(self.synonyms(Vec::new())).map(drop)
    }

    fn keeps_columns(&self) -> bool {
        true
    }

    fn apply(&self, mut table: Table, context: &Context) -> Result<Table> {
        let listed = self.synonyms_from.as_ref().map(|name| pairs_of(context.table(name)?)).transpose()?;
        let (replacements, synonyms) = (self.replacements()?, self.synonyms(listed.unwrap_or_default())?);
        for name in table.columns(&self.columns)? {
            let changes;
            (table, changes) = table.amend(&[&name], |frame, _| {
                let (mut cleaned, mut changes) = (StringChunkedBuilder::new(name.as_str().into(), frame.height()), 0);
                for text in Table::written(frame, &name)?.iter() {
                    let clean = text.map(|text| self.clean(text, &replacements));
                    let known = clean
                        .as_ref()
                        .filter(|_| !synonyms.is_empty())
                        .and_then(|text| synonyms.get(&*Normalize::Basic.apply(text)));
                    let clean = known.map(String::as_str).or(clean.as_deref()).filter(|text| !text.is_empty());
                    changes += usize::from(clean != text);
                    cleaned.append_option(clean);
                }
                Ok((vec![cleaned.finish().into_column()], changes))
            })?;
            context.note(format!("{}: {} changed", quoted(&name), counted(changes.into_iter().sum(), "cell")));
        }
        Ok(table)
    }
}

/// Each spelling, with its value.
fn pairs_of(table: &Table) -> Result<Vec<(String, String)>> {
    let (names, frame) = (table.names(), table.collect_all()?);
    ensure(
        names.len() >= 2,
        "synonyms_from",
        "names a table of one column",
        "give it spellings, and then their values",
    )?;
    let (spellings, values) = (Table::written(&frame, names[0])?, Table::written(&frame, names[1])?);
    let pairs = spellings.iter().zip(values.iter());
    Ok(pairs.filter_map(|(spelling, value)| Some((spelling?.to_owned(), value?.to_owned()))).collect())
}

impl CleanText {
    fn replacements(&self) -> Result<Vec<(Regex, String)>> {
        // The library would drop `$USD`, `$1st` or `$5` as groups that do not exist.
        let dollars = regex(r"\$(\d*)")?;
        let compile = |(pattern, text): (&String, &String)| {
            let pattern = regex(pattern)?;
            let braced = |dollar: &regex::Captures| match dollar[1].parse::<usize>() {
                Ok(group) if group < pattern.captures_len() => format!("${{{group}}}"),
                _ => format!("$${}", &dollar[1]),
            };
            let text = dollars.replace_all(text, braced).into_owned();
            Ok((pattern, text))
        };
        Error::all(self.replace.iter().map(compile))
    }

    /// By the form in which spellings are compared. A value is a spelling of itself, unless it is listed as another's.
    fn synonyms(&self, mut pairs: Vec<(String, String)>) -> Result<HashMap<String, String>> {
        for (value, spellings) in &self.synonyms {
            pairs.extend(spellings.iter().map(|spelling| (spelling.clone(), value.clone())));
        }
        let key = |text: &str| Normalize::Basic.apply(text).into_owned();
        let mut synonyms = HashMap::new();
        for (spelling, value) in &pairs {
            if let Some(other) = synonyms.insert(key(spelling), value.clone()).filter(|other| other != value) {
                let problem =
                    format!("{} would become both {} and {}", quoted(spelling), quoted(&other), quoted(value));
                return Err(Error::job(problem).remedy("list it once").about(spelling));
            }
        }
        for value in self.synonyms.keys().chain(pairs.iter().map(|(_, value)| value)) {
            synonyms.entry(key(value)).or_insert_with(|| value.clone());
        }
        Ok(synonyms)
    }

    fn clean<'a>(&self, text: &'a str, replacements: &[(Regex, String)]) -> Cow<'a, str> {
        let mut text: Cow<str> = match self.form.unwrap_or(Form::Nfc) {
            _ if text.is_ascii() => text.into(),
            Form::None => text.into(),
            Form::Nfc => composed(text, false),
            Form::Nfd => text.nfd().collect(),
            Form::Nfkc => composed(text, true),
            Form::Nfkd => text.nfkd().collect(),
        };
        for (pattern, replacement) in replacements {
            if let Cow::Owned(replaced) = pattern.replace_all(&text, replacement) {
                text = replaced.into();
            }
        }
        if self.trim != Some(false) && !is_trimmed(&text) {
            text = trimmed(&text).into();
        }
        match self.case {
            None => text,
            Some(Case::Lower) => text.to_lowercase().into(),
            Some(Case::Upper) => text.to_uppercase().into(),
            Some(Case::Title) => title_case(&text).into(),
        }
    }
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}')
}

/// The places of whatever is invisible, or a space other than the usual. Few bytes can start one.
fn oddities(text: &str) -> impl Iterator<Item = (usize, char)> {
    let starts = text.bytes().enumerate().filter(|(_, byte)| matches!(byte, 9..=13 | 0xc2 | 0xe1..=0xe3 | 0xef));
    let chars = starts.filter_map(|(at, _)| Some((at, text[at..].chars().next()?)));
    chars.filter(|&(_, c)| c.is_whitespace() || is_invisible(c))
}

pub(crate) fn is_trimmed(text: &str) -> bool {
    !text.starts_with(' ') && !text.ends_with(' ') && !text.contains("  ") && oddities(text).next().is_none()
}

fn trimmed(text: &str) -> String {
    let (mut plain, mut from) = (Vec::with_capacity(text.len()), 0);
    for (at, c) in oddities(text) {
        plain.extend(&text.as_bytes()[from..at]);
        plain.extend((!is_invisible(c)).then_some(b' '));
        from = at + c.len_utf8();
    }
    plain.extend(&text.as_bytes()[from..]);
    plain.dedup_by(|next, last| (*last, *next) == (b' ', b' '));
    String::from_utf8_lossy(plain.trim_ascii()).into_owned()
}

/// `O'Neil's Bar`: an apostrophe starts a word only after a single letter.
fn title_case(text: &str) -> String {
    let (mut titled, mut letters) = (String::with_capacity(text.len()), 0);
    for c in text.to_lowercase().chars() {
        if letters == 0 {
            titled.extend(c.to_uppercase())
        } else {
            titled.push(c)
        }
        let continues = c.is_alphanumeric() || unicode_normalization::char::is_combining_mark(c);
        letters = if continues || matches!(c, '\'' | '’') && letters > 1 { letters + 1 } else { 0 };
    }
    titled
}
