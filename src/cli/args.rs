//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use onefold::matching::{Keep, Metric, Normalize};
use onefold::step::How;
use serde::de::{DeserializeOwned, IntoDeserializer, value};

use super::balance::Balancing;
use super::compare::Comparing;
use super::files::{Reading, Writing};
use super::schedule::Schedule;

/// Folds messy tables into a single source of truth.
#[derive(Parser)]
#[command(
    version,
    after_help = "Example: onefold demo\n\nExit status: 0 done, 1 the data or a service failed, 2 the job or the command line is wrong."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub running: Running,
}

#[derive(Subcommand)]
pub enum Command {
    /// Writes an example to a new folder here, and runs it
    #[command(after_help = "Example: onefold demo coffee-shop")]
    Demo {
        #[arg(value_enum, default_value = "customers")]
        example: Example,
    },
    /// Runs a job
    #[command(
        after_help = "Examples:\n  onefold run job.yaml --set YEAR=2024 --report run.html\n  onefold run job.yaml --every 1h"
    )]
    Run {
        #[command(flatten)]
        job: JobFile,
        /// Writes only this table, with those that share its workbook
        #[arg(long, value_name = "TABLE", value_delimiter = ',')]
        only: Vec<String>,
        /// Writes everything into this folder instead, and leaves the job's outputs and state as they are
        #[arg(long, value_name = "FOLDER")]
        scratch: Option<PathBuf>,
        #[command(flatten)]
        schedule: Schedule,
    },
    /// Finds a job's mistakes, by running it without writing anything
    #[command(after_help = "Example: onefold check job.yaml")]
    Check {
        #[command(flatten)]
        job: JobFile,
    },
    /// Prints the first rows of a job's table, and writes nothing
    #[command(after_help = "Example: onefold preview job.yaml customers.links -n 20")]
    Preview {
        #[command(flatten)]
        job: JobFile,
        /// A table, or a side table such as customers.links
        table: String,
        /// How many rows [default: 10, or all for a file]
        #[arg(short = 'n', long)]
        rows: Option<usize>,
        /// Writes the rows to this file, and leaves the job's own outputs alone
        #[arg(short, long)]
        output: Option<PathBuf>,
    },
    /// Describes each column of a source, and what looks wrong with it
    #[command(after_help = "Example: onefold profile 'sales_*.xlsx'")]
    Profile {
        /// A file, a glob, or - for standard input
        #[arg(required = true)]
        source: Vec<PathBuf>,
        #[command(flatten)]
        reading: Reading,
    },
    /// Drafts a commented job that reads some sources
    #[command(after_help = "Example: onefold init orders.csv 'stock_*.xlsx' -o job.yaml")]
    Init {
        /// A file or a quoted glob for each table
        #[arg(required = true)]
        sources: Vec<PathBuf>,
        /// A new file, or - for standard output
        #[arg(short, long, default_value = "-")]
        output: PathBuf,
        #[command(flatten)]
        reading: Reading,
    },
    /// Reads a file or a database's table, and writes it as another
    #[command(after_help = "Examples:\n  onefold convert 'sales_*.csv' sales.xlsx --dates dmy\n  \
        onefold convert orders.csv sqlite://shop.db --mode upsert --to-key order_id")]
    Convert {
        /// The inputs, and last the output. Each is a file, a glob, a database's URL, or - for a standard stream
        #[arg(required = true, value_name = "IN... OUT")]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        reading: Reading,
        #[command(flatten)]
        writing: Writing,
    },
    /// Joins the rows of two files whose keys are alike
    #[command(after_help = "Example: onefold match crm.csv billing.csv --key name=client -o matched.xlsx")]
    Match {
        left: PathBuf,
        right: PathBuf,
        #[command(flatten)]
        matching: Matching,
        /// A file whose extension names its format, or - for standard output
        #[arg(short, long, default_value = "-")]
        output: PathBuf,
        #[command(flatten)]
        reading: Reading,
        #[command(flatten)]
        writing: Writing,
    },
    /// Finds the records that describe one thing, with no rules, and merges each set into one row
    #[command(
        after_help = "Example: onefold consolidate crm.csv billing.csv --id id -o customers.xlsx --links links.csv"
    )]
    Consolidate {
        #[command(flatten)]
        consolidating: Consolidating,
        #[command(flatten)]
        reading: Reading,
        #[command(flatten)]
        writing: Writing,
    },
    /// Turns voucher lines into account balances
    #[command(after_help = "Example: onefold balance 'vouchers_*.xlsx' -o balance.xlsx")]
    Balance {
        #[command(flatten)]
        balancing: Balancing,
        #[command(flatten)]
        reading: Reading,
        #[command(flatten)]
        writing: Writing,
    },
    /// Times a job on one worker and on more, without touching its outputs
    #[command(after_help = "Example: onefold compare job.yaml --chart speedup.svg")]
    Compare(Comparing),
    /// Says why two records of a job's consolidation were merged, or were not
    #[command(after_help = "Example: onefold explain job.yaml crm:17 billing:0042")]
    Explain {
        #[command(flatten)]
        job: JobFile,
        #[arg(value_name = "SOURCE:ID")]
        first: String,
        #[arg(value_name = "SOURCE:ID")]
        second: String,
        /// The consolidated table, if the job has several
        #[arg(long)]
        table: Option<String>,
    },
    /// Prints the JSON Schema of a job file, for editors
    #[command(after_help = "Example: onefold schema > onefold.schema.json")]
    Schema,
    /// Prints completions for a shell
    #[command(after_help = "Example: onefold completions bash > ~/.local/share/bash-completion/completions/onefold")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Consolidating {
    /// The sources, the most trusted first. Each is named by its file's stem
    #[arg(required = true)]
    pub files: Vec<PathBuf>,
    /// Where the golden rows go: a file, or - for standard output
    #[arg(short, long, default_value = "-")]
    pub output: PathBuf,
    /// The column that identifies a record in its file [default: a hash of the row]
    #[arg(long, value_name = "COL")]
    pub id: Option<String>,
    /// The sources that hold no duplicates
    #[arg(long, value_name = "SOURCE", value_delimiter = ',')]
    pub unique: Vec<String>,
    /// Writes each record with its entity
    #[arg(long, value_name = "FILE")]
    pub links: Option<PathBuf>,
    /// Writes the doubtful pairs, for a person to decide
    #[arg(long, value_name = "FILE")]
    pub review: Option<PathBuf>,
    /// Writes the values on which an entity's records differ
    #[arg(long, value_name = "FILE")]
    pub conflicts: Option<PathBuf>,
    /// Writes which record gave each golden value
    #[arg(long, value_name = "FILE")]
    pub lineage: Option<PathBuf>,
    /// A review with answers typed into it, or a list of linked ids
    #[arg(long, value_name = "FILE")]
    pub decisions: Vec<PathBuf>,
    /// A Parquet file that keeps entities' ids from run to run
    #[arg(long, value_name = "FILE")]
    pub registry: Option<PathBuf>,
    /// Writes the learned model here, or uses it if it is there
    #[arg(long, value_name = "FILE")]
    pub model: Option<PathBuf>,
    /// Writes nothing, and says why two records were merged or were not
    #[arg(long, num_args = 2, value_name = "SOURCE:ID")]
    pub explain: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Example {
    /// Three messy lists of customers become one
    Customers,
    /// Orders, customers and a menu become a sales workbook
    CoffeeShop,
}

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct Running {
    /// Prints the summary as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Prints only errors and data
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// Also writes one HTML page that shows the run
    #[arg(long, global = true, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    /// Keeps sample values out of the report
    #[arg(long, global = true)]
    pub no_samples: bool,
    /// Worker threads [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// One worker thread, and one table at a time
    #[arg(long, global = true, conflicts_with = "threads")]
    pub sequential: bool,
    /// Tables spill to disk past this size, such as 2GiB [default: half of the memory]
    #[arg(long, global = true, value_name = "SIZE", value_parser = size)]
    pub memory: Option<usize>,
    /// Adds a line of JSON for each step to this file
    #[arg(long, global = true, value_name = "FILE")]
    pub log: Option<PathBuf>,
}

#[derive(Args)]
pub struct JobFile {
    /// A YAML file
    pub job: PathBuf,
    /// Gives ${NAME} a value
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,
}

#[derive(Args)]
pub struct Matching {
    /// The columns to compare; several score by their mean
    #[arg(long, required = true, value_name = "COL[=COL]", value_delimiter = ',', value_parser = column_pair)]
    pub key: Vec<(String, String)>,
    /// indel, levenshtein, damerau, jaro_winkler, dice, token_sort or difflib
    #[arg(long, default_value = "indel", value_parser = choice::<Metric>)]
    pub metric: Metric,
    /// The least score of a match, from 0 to 1
    #[arg(long, default_value_t = onefold::matching::Matcher::default().threshold)]
    pub threshold: f64,
    /// best (for each left row), one_to_one or all
    #[arg(long, default_value = "best", value_parser = choice::<Keep>)]
    pub keep: Keep,
    /// Which rows without a partner stay: full, left, right, inner, semi or anti
    #[arg(long, default_value = "full", value_parser = choice::<How>)]
    pub how: How,
    /// Columns that must be equal
    #[arg(long, value_name = "COL[=COL]", value_delimiter = ',', value_parser = column_pair)]
    pub by: Vec<(String, String)>,
    /// What to ignore: none, basic (form, case and spaces) or accents (those too)
    #[arg(long, default_value = "basic", value_parser = choice::<Normalize>)]
    pub normalize: Normalize,
}

/// A choice, by its name in a job file.
pub fn choice<T: DeserializeOwned>(name: &str) -> Result<T, String> {
    T::deserialize(name.replace('-', "_").into_deserializer())
        .map_err(|error: value::Error| error.to_string().replace("unknown variant", "there is no"))
}

pub fn column_pair(text: &str) -> Result<(String, String), String> {
    let (ours, theirs) = text.split_once('=').unwrap_or((text, text));
    Ok((ours.to_owned(), theirs.to_owned()))
}

fn size(text: &str) -> Result<usize, String> {
    let text = text.to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let base: f64 = if unit.len() == 2 { 1000.0 } else { 1024.0 };
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|prefix| unit.strip_prefix(prefix).is_some_and(|rest| ["", "b", "ib"].contains(&rest)));
    let bytes = number
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|number| *number >= 0.0)
        .zip(power)
        .map(|(number, power)| number * base.powi(power as i32));
    Ok(bytes.ok_or("write a size such as 512MiB or 2GB")? as usize)
}
