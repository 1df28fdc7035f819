//! Folds messy tables into a single source of truth.
//!
//! A [`Job`] is a set of named tables, each with an origin, steps and destinations. Load one from a
//! job file or build it in Rust, then [`run`] it. A step of your own implements [`Step`].
//!
//! ```
//! use onefold::polars::prelude::*;
//! use onefold::{Context, Job, RunOptions, Step, Table, TableSpec, step::ParseMoney};
//!
//! struct Refunds;
//!
//! impl Step for Refunds {
//!     fn name(&self) -> &str {
//!         "refunds"
//!     }
//!
//!     fn apply(&self, table: Table, _: &Context) -> onefold::Result<Table> {
//!         table.filter(col(table.column("amount")?).lt(0))
//!     }
//! }
//!
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("sales.csv"), "item,amount\ntea,$4.50\ncake,($3.00)\n")?;
//!
//! let money = ParseMoney { columns: vec!["amount".into()], ..Default::default() };
//! let refunds = TableSpec::read("sales.csv").step(money).step(Refunds).write("refunds.csv");
//! onefold::run(&Job::new(folder.path()).table("refunds", refunds), &RunOptions::default())?;
//!
//! assert_eq!(std::fs::read_to_string(folder.path().join("refunds.csv"))?, "item,amount\ncake,-3.00\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(unsafe_code)]

mod accounting;
mod cache;
pub mod consolidate;
mod context;
mod database;
mod error;
mod expr;
mod format;
mod http;
pub mod job;
pub mod matching;
mod names;
mod objects;
mod parallel;
pub mod profile;
mod reject;
mod report;
mod run;
mod secrets;
pub mod sink;
pub mod source;
mod sql;
pub mod step;
mod stored;
mod table;
mod temporary;
mod value;

pub use context::Context;
pub use error::{Error, ErrorKind, Result, caught};
pub use format::{Format, Separator};
pub use job::{Job, TableSpec, Variables};
pub use names::printable;
pub use polars;
pub use reject::{BadValues, OnError, Share};
pub use report::{Chart, ChartKind};
pub use run::{
    Event, OutputSummary, ReportOptions, RunOptions, StepAccount, Summary, TableSummary, Usage, check, explain, export,
    preview, run, run_and_tell, scratch_path,
};
pub use secrets::Secret;
pub use step::Step;
pub use table::{Provenance, Table, texts};
pub use temporary::Temporary;
pub use value::{Calendar, ColumnType, DateOrder, Epoch, Mark, Span, Zone, type_name};
