//! Which of a source's columns a run has a use for. The others need not be read, though they keep their names.

use indexmap::IndexSet;

use crate::job::Origin;
use crate::{Format, Job, OnError};

/// The tables that a run makes, and those of them that it gives out whole.
pub struct Uses<'a> {
    pub job: &'a Job,
    pub needed: &'a IndexSet<&'a str>,
    pub kept: &'a [&'a str],
}

impl Uses<'_> {
    /// For a column of a table's origin, given its heading and one of its values.
    pub fn reads(&self, table: &str, heading: &str, sample: &str) -> bool {
        let spec = &self.job.tables[table];
        // A reject keeps its whole row.
        if spec.on_error == OnError::Reject {
            return true;
        }
        match spec.steps.iter().find(|step| !step.passes(heading)) {
            Some(step) => step.reads(heading, sample, self.has_workbook(table)),
            None => !spec.writes.is_empty() || self.kept.contains(&table) || self.others_read(table, heading),
        }
    }

    pub fn has_workbook(&self, table: &str) -> bool {
        self.job.tables[table].writes.iter().any(|write| write.format().is_ok_and(|format| format == Format::Excel))
    }

    fn others_read(&self, table: &str, heading: &str) -> bool {
        self.needed.iter().map(|name| &self.job.tables[*name]).any(|other| {
            let is_in_steps = other.steps.iter().any(|step| step.tables().contains(&table));
            let may_be_named = if let Origin::Sql(sql) = &*other.origin { sql.may_name(heading) } else { true };
            is_in_steps || may_be_named && other.origin.inputs().contains(&table)
        })
    }
}
