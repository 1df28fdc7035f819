//! A job file as a tree in which every value knows its place.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use granit_parser::{Event, Parser, ScalarStyle};
use unicode_width::UnicodeWidthStr;

use crate::names::{fold, printable, quoted};
use crate::{Error, Result};

const MAX_DEPTH: usize = 64;

/// The most that aliases may add to a job, counting each value as its bytes and one more.
const MAX_ALIASED_SIZE: usize = 1_000_000;

#[derive(Debug, Clone)]
pub struct Node {
    pub span: Range<usize>,
    pub value: Value,
}

#[derive(Debug, Clone)]
pub enum Value {
    /// Only a plain one, with no quotes, can be a null.
    Scalar {
        text: String,
        is_plain: bool,
    },
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub fn parse(text: &str) -> Result<Self> {
        let (mut open, mut anchors) = (Vec::<(Range<usize>, usize, Vec<Self>)>::new(), HashMap::<usize, Self>::new());
        let (mut root, mut aliased) = (None, 0);
        for event in Parser::new_from_str(text) {
            let (event, span) = event.map_err(|error| {
                let at = error.marker().byte_offset().unwrap_or(0);
                Error::job(format!("the job is not valid YAML: {}", error.info()))
                    .remedy("check the indentation, and put quotes around values with `${`, `: `, commas, a leading quote, or a lone `-`")
                    .at(&(at..at))
            })?;
            let span = span.byte_range().unwrap_or_default();
            let refuse = |problem: &str, remedy: &str| Err(Error::job(problem).remedy(remedy).at(&span));
            let (node, anchor) = match event {
                Event::Scalar { tag: Some(_), .. } => {
                    return refuse("a value starts with `!`, which YAML takes for a tag", "put quotes around it");
                }
                Event::Scalar { value, style, anchor_id, .. } => (
                    Self {
                        span: span.clone(),
                        value: Value::Scalar {
                            text: value.into_owned(),
                            is_plain: matches!(style, ScalarStyle::Plain { .. }),
                        },
                    },
                    anchor_id,
                ),
                Event::SequenceStart { .. } | Event::MappingStart { .. } if open.len() == MAX_DEPTH => {
                    return refuse(&format!("the job nests more than {MAX_DEPTH} levels deep"), "flatten it");
                }
                Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                    open.push((span, anchor_id, Vec::new()));
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let Some((start, anchor, items)) = open.pop() else { continue };
                    let value = if matches!(event, Event::SequenceEnd { .. }) {
                        Value::List(items)
                    } else {
                        Self::pair_up(items)?
                    };
                    (Self { span: start.start..span.end.max(start.start), value }, anchor)
                }
                Event::Alias { anchor_id, .. } => {
                    let Some(node) = anchors.get(&anchor_id) else {
                        return refuse("an alias stands inside its own anchor", "move it out");
                    };
                    let (size, depth) = node.extent();
                    aliased += size;
                    if aliased > MAX_ALIASED_SIZE || open.len() + depth > MAX_DEPTH {
                        return refuse("aliases make the job too large", "repeat less with them");
                    }
                    (node.clone(), 0)
                }
                _ => continue,
            };
            if anchor != 0 {
                anchors.insert(anchor, node.clone());
            }
            match (open.last_mut(), &root) {
                (Some((_, _, items)), _) => items.push(node),
                (None, None) => root = Some(node),
                (None, Some(_)) if node.is_null() => {}
                (None, Some(_)) => {
                    return Err(Error::job("the file holds a second YAML document")
                        .remedy("keep one job in a file")
                        .at(&node.span));
                }
            }
        }
        Ok(root.unwrap_or(Self { span: 0..0, value: Value::Map(Vec::new()) }))
    }

    /// Refuses a repeated key, and merges in the maps under `<<`.
    fn pair_up(items: Vec<Self>) -> Result<Value> {
        let (mut pairs, mut merged) = (Vec::<(Self, Self)>::new(), Vec::new());
        let mut items = items.into_iter();
        let mut keys = std::collections::HashSet::new();
        while let Some((key, value)) = items.next().zip(items.next()) {
            match key.text() {
                Some("<<") if matches!(key.value, Value::Scalar { is_plain: true, .. }) => {
                    merged.extend(value.items().iter().flat_map(|map| map.entries().unwrap_or_default().to_vec()))
                }
                Some(name) if !keys.insert(name.to_owned()) => {
                    return Err(Error::job(format!("{} is given twice", quoted(name)))
                        .remedy("keep one; each step is an item of its own, starting with `-`")
                        .at(&key.span));
                }
                _ => pairs.push((key, value)),
            }
        }
        pairs.extend(merged.into_iter().filter(|(key, _)| keys.insert(key.text().unwrap_or_default().to_owned())));
        Ok(Value::Map(pairs))
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Scalar { text, .. } = &self.value { Some(text) } else { None }
    }

    /// Every key and value in it, one to a line.
    pub fn wording(&self) -> String {
        match &self.value {
            Value::Scalar { text, .. } => format!("{text}\n"),
            Value::List(items) => items.iter().map(Self::wording).collect(),
            Value::Map(entries) => entries.iter().flat_map(|(key, value)| [key.wording(), value.wording()]).collect(),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.value, Value::Scalar { text, is_plain: true } if ["", "~", "null"].contains(&text.as_str()))
    }

    /// A list's items. Anything else is a list of itself.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::List(items) => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn entries(&self) -> Option<&[(Self, Self)]> {
        if let Value::Map(entries) = &self.value { Some(entries) } else { None }
    }

    fn children(&self) -> Vec<&Self> {
        match &self.value {
            Value::Scalar { .. } => Vec::new(),
            Value::List(items) => items.iter().collect(),
            Value::Map(entries) => entries.iter().flat_map(|(key, value)| [key, value]).collect(),
        }
    }

    fn extent(&self) -> (usize, usize) {
        let own = (1 + self.text().map_or(0, str::len), 1);
        self.children()
            .into_iter()
            .map(Self::extent)
            .fold(own, |(size, depth), child| (size + child.0, depth.max(child.1 + 1)))
    }

    /// Calls `visit` on every text that is not a key.
    pub fn each_value(&mut self, visit: &mut impl FnMut(&mut String, &Range<usize>)) {
        match &mut self.value {
            Value::Scalar { text, .. } => visit(text, &self.span),
            Value::List(items) => items.iter_mut().for_each(|item| item.each_value(visit)),
            Value::Map(entries) => entries.iter_mut().for_each(|(_, value)| value.each_value(visit)),
        }
    }

    /// Where the subject stands: as a whole value, or else inside one.
    pub fn find(&self, subject: &str) -> Option<Range<usize>> {
        let (mut scalars, mut pending) = (Vec::new(), vec![self]);
        while let Some(node) = pending.pop() {
            scalars.extend(node.text().map(|text| (text, &node.span)));
            pending.extend(node.children().into_iter().rev());
        }
        let whole = scalars.iter().find(|(text, _)| fold(text) == fold(subject)).map(|(_, span)| (*span).clone());
        whole.or_else(|| {
            let (text, span, at) =
                scalars.iter().rev().find_map(|(text, span)| Some((text, span, text.find(subject)?)))?;
            let start = span.start + at + span.len().checked_sub(text.len()).filter(|&quotes| quotes <= 2)? / 2;
            Some(start..start + subject.len())
        })
    }
}

/// The first line of a span, underlined, below its file, line and column.
pub fn excerpt(path: &Path, text: &str, span: &Range<usize>) -> Option<String> {
    let (before, after) = text.split_at_checked(span.start.min(text.trim_end().len()))?;
    let (number, lead) = (before.matches('\n').count() + 1, before.rsplit('\n').next()?);
    let rest = after.lines().next().unwrap_or_default();
    let marked = rest.get(..span.len()).unwrap_or(rest);
    let skipped = lead.chars().count().saturating_sub(100);
    let shown = printable(&lead.chars().skip(skipped).collect::<String>(), usize::MAX);
    let margin = " ".repeat(number.to_string().len());
    let carets = "^".repeat(printable(marked, 100).width().max(1));
    let place = format!("{}:{number}:{}", path.display(), lead.chars().count() + 1);
    Some(format!(
        "{margin}--> {place}\n{number} | {shown}{}\n{margin} | {}{carets}",
        printable(rest, 100),
        " ".repeat(shown.width())
    ))
}
