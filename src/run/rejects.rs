//! What `on_error: reject` asks of the run: trying a step again without its bad rows, and a ceiling on them.

use crate::names::counted;
use crate::reject::Reject;
use crate::{Context, Error, OnError, Result, Share, Step, Table};

/// Without a stated ceiling, this share of the rows may be rejected, and a few in any case unless they are all.
const DEFAULT_SHARE: f64 = 0.1;
const FEW_ROWS: usize = 10;

/// A step that reads a column as numbers or dates, or computes on it, fails at a value without knowing
/// of rejects. The rows are numbered, so that its error can say which they are.
pub fn apply(step: &dyn Step, mut table: Table, context: &Context) -> Result<Table> {
    if context.on_error == OnError::Stop {
        return step.apply(table, context);
    }
    loop {
        let rejects = context.report().rejects.len();
        let error = match step.apply(table.numbered()?, context) {
            Ok(result) => return Ok(result.unnumbered()),
            Err(error) => error,
        };
        let bad = error.bad_values().ok_or(error)?;
        context.report().start_over(rejects);
        table = context.reject(&table, table.clone(), &bad)?;
    }
}

/// How many rows a table may reject, and what it has rejected before the step that is running.
pub struct Ceiling<'a> {
    pub share: Option<Share>,
    pub earlier: &'a [Reject],
    /// The most that the table has had.
    pub rows: usize,
}

impl Ceiling<'_> {
    /// For `more` rejects among `rows`, of which this is the first.
    pub fn check(&self, more: usize, first: &Reject, rows: usize) -> Result<()> {
        let (count, rows, first) =
            (self.earlier.len() + more, self.rows.max(rows), self.earlier.first().unwrap_or(first));
        let share = self.share.map_or(DEFAULT_SHARE, |Share(share)| share);
        let is_few = self.share.is_none() && count <= FEW_ROWS && count < rows;
        if is_few || count as f64 <= share * rows as f64 * (1.0 + f64::EPSILON) {
            return Ok(());
        }
        let (rows, percent) = (counted(rows, "row"), (share * 1e8).round() / 1e6);
        let problem = format!("{count} of {rows} would be rejected, more than {percent}%");
        Err(Error::data(format!("{problem}. The first is at {}", first.error().message()))
            .remedy(format!("{}; or raise the table's `max_rejected`", first.remedy))
            .about("max_rejected"))
    }
}
