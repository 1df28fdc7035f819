//! All sources' records in one table, each with its source and id.

use hashbrown::HashMap;
use polars::prelude::*;
use rayon::prelude::*;

use super::{Alignment, Consolidate, ENTITY_ID, align, ids};
use crate::names::squashed;
use crate::names::{self, fold, quoted};
use crate::parallel::in_order;
use crate::{Context, Error, Result, Table};

pub struct Records {
    pub table: Table,
    /// The table in memory, hidden columns included.
    pub frame: DataFrame,
    /// The columns that describe a record. A source's own ids do not, unless they are data as well.
    pub columns: Vec<String>,
    /// The columns that were lined up by more than their names.
    pub alignment: Alignment,
    pub sources: Vec<String>,
    pub source_of: Vec<u32>,
    pub ids: StringChunked,
}

impl Records {
    pub fn gather(options: &Consolidate, stated: &Alignment, context: &Context) -> Result<Self> {
        let sources = options.sources.clone();
        let tables = sources.iter().map(|name| context.table(name).cloned()).collect::<Result<Vec<_>>>()?;
        let mut id_columns =
            Error::all(sources.iter().zip(&tables).map(|(source, table)| options.id.column(source, table)))?;
        let mut ids = StringChunked::default();
        for of_source in in_order(tables.par_iter().zip(&id_columns).map(|(table, id)| ids::of(table, id.as_deref())))?
        {
            ids.append_owned(of_source)?;
        }
        let source_of =
            tables.iter().zip(0..).flat_map(|(table, source)| std::iter::repeat_n(source, table.rows())).collect();

        let (tables, alignment) = align::line_up(&sources, tables, &mut id_columns, stated, context)?;
        let table = Table::stack(&tables)?;
        let is_data = |name: &&str| {
            let is_theirs = |(table, id): (&Table, &Option<String>)| {
                table.any_column(name).is_ok_and(|name| Some(name) != id.as_deref())
            };
            let in_rules = options.rules.iter().flat_map(|rule| rule.columns.iter().chain(&rule.exact));
            tables.iter().zip(&id_columns).any(is_theirs)
                || in_rules
                    .chain(options.survive.keys())
                    .chain(options.kinds.keys())
                    .any(|used| fold(used) == fold(name))
        };
        let columns: Vec<_> = table.names().into_iter().filter(is_data).collect();
        if let Some(name) = names::find(&columns, ENTITY_ID)? {
            return Err(Error::job(format!("a source already has a column {}", quoted(name)))
                .remedy("rename it, or name it as that source's `id`"));
        }
        let columns = columns.into_iter().map(str::to_owned).collect();
        let mut frame = table.collect_all()?;
        frame.rechunk_mut_par();
        Ok(Self { frame, table, columns, alignment, sources, source_of, ids: ids.rechunk().into_owned() })
    }

    pub fn rows(&self) -> usize {
        self.source_of.len()
    }

    pub fn source(&self, row: u32) -> &str {
        &self.sources[self.source_of[row as usize] as usize]
    }

    pub fn id(&self, row: u32) -> &str {
        self.ids.downcast_as_array().value(row as usize)
    }

    /// The column that a source's own became.
    pub fn column_for(&self, source: &str, theirs: &str) -> Option<&str> {
        let gives = |name: &&String| match self.alignment.get(*name).and_then(|by_source| by_source.get(source)) {
            Some(parts) => parts.iter().any(|part| fold(part) == fold(theirs)),
            None => squashed(name) == squashed(theirs),
        };
        self.columns.iter().find(gives).map(String::as_str)
    }

    /// `crm:17`.
    pub fn label(&self, row: u32) -> String {
        format!("{}:{}", self.source(row), self.id(row))
    }

    /// Each record's row, by its source and id.
    pub fn index(&self) -> HashMap<(&str, &str), u32> {
        (0..self.rows() as u32).map(|row| ((self.source(row), self.id(row)), row)).collect()
    }

    pub fn written(&self, name: &str) -> Result<StringChunked> {
        Ok(Table::written(&self.frame, name)?.rechunk().into_owned())
    }

    /// The sources and the ids of some rows, as columns of these names.
    pub fn name_columns(&self, rows: impl Iterator<Item = u32> + Clone, [source, id]: [&str; 2]) -> [Column; 2] {
        [
            text_column(source, rows.clone().map(|row| Some(self.source(row)))),
            text_column(id, rows.map(|row| Some(self.id(row)))),
        ]
    }
}

pub fn text_column(name: &str, texts: impl Iterator<Item = Option<impl AsRef<str>>>) -> Column {
    StringChunked::from_iter_options(name.into(), texts).into_column()
}

/// Whether a text says anything.
pub fn is_present(text: &str) -> bool {
    const PLACEHOLDERS: [&str; 6] = ["", "-", "n/a", "#n/a", "null", "\\n"];
    let text = text.trim();
    text.len() > 4 || !PLACEHOLDERS.iter().any(|placeholder| placeholder.eq_ignore_ascii_case(text))
}

/// A shared placeholder is no sign that two records are one. In this spelling, none of these is a name.
pub fn is_evidence(text: &str) -> bool {
    is_present(text) && !["NA", "None", "NaN"].contains(&text.trim())
}

/// A column's values as the matcher takes them.
pub fn evidence(texts: &StringChunked) -> Vec<Option<&str>> {
    texts.iter().map(|text| text.filter(|text| is_evidence(text))).collect()
}
