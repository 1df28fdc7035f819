//! The one error type: what is wrong, where, and what to do about it.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use polars::prelude::PolarsError;

use crate::{BadValues, Table};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an error is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The job or the command line is wrong.
    Job,
    /// The data or a service failed.
    Data,
}

/// One or more problems. It is never empty.
#[derive(Clone)]
pub struct Error(Vec<Problem>);

#[derive(Debug, Clone)]
pub(crate) struct Problem {
    pub kind: ErrorKind,
    pub message: String,
    pub remedy: Option<String>,
    /// The word at fault, to be looked for in the job file.
    pub subject: Option<String>,
    /// The bytes of the job file at fault.
    pub span: Option<Range<usize>>,
    /// That line of the job file, ready to print.
    pub excerpt: Option<String>,
    /// The rows of the step's input without which it might succeed.
    pub bad: Vec<BadValues>,
    /// A deferred column could not be read, which is no fault of the step or the sink that asked for it.
    pub is_of_reading: bool,
}

impl Error {
    /// A mistake in the job.
    pub fn job(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Job, message.into())
    }

    /// A fault of the data or of a service.
    pub fn data(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, message.into())
    }

    fn new(kind: ErrorKind, message: String) -> Self {
        let (remedy, subject, span, excerpt, bad, is_of_reading) = Default::default();
        Self(vec![Problem { kind, message, remedy, subject, span, excerpt, bad, is_of_reading }])
    }

    /// Says what to do about it.
    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        let remedy = remedy.into();
        self.each(|problem| problem.remedy = Some(remedy.clone()))
    }

    /// Names the word of the job file to point at.
    pub fn about(self, subject: &str) -> Self {
        self.each(|problem| _ = problem.subject.get_or_insert_with(|| subject.to_owned()))
    }

    /// `Job` if any of the problems is a mistake in the job.
    pub fn kind(&self) -> ErrorKind {
        if self.0.iter().any(|problem| problem.kind == ErrorKind::Job) { ErrorKind::Job } else { ErrorKind::Data }
    }

    /// What the first problem says, without its place in the job or its remedy.
    pub fn message(&self) -> &str {
        &self.0[0].message
    }

    pub(crate) fn file(action: &str, path: &Path, cause: impl fmt::Display) -> Self {
        Self::data(format!("cannot {action} {}: {cause}", path.display()))
            .remedy("check the path, its permissions and the free space")
    }

    pub(crate) fn of_reading(self) -> Self {
        self.each(|problem| problem.is_of_reading = true)
    }

    pub(crate) fn is_of_reading(&self) -> bool {
        self.0[0].is_of_reading
    }

    pub(crate) fn at(self, span: &Range<usize>) -> Self {
        self.each(|problem| _ = problem.span.get_or_insert_with(|| span.clone()))
    }

    pub(crate) fn within(self, place: &str) -> Self {
        self.each(|problem| problem.message = format!("{place}: {}", problem.message))
    }

    pub(crate) fn each(mut self, change: impl FnMut(&mut Problem)) -> Self {
        self.0.iter_mut().for_each(change);
        self
    }

    /// Keeps the rows at fault, if the table knows which of its step's input they were.
    pub(crate) fn with_bad_values(self, table: &Table, bad: &[BadValues]) -> Self {
        let Some(numbers) = table.input_rows() else { return self };
        let of_input =
            |bad: &BadValues| BadValues { rows: bad.rows.iter().map(|&row| numbers[row]).collect(), ..bad.clone() };
        self.each(|problem| problem.bad = bad.iter().map(of_input).collect())
    }

    /// `None` unless every problem has its rows.
    pub(crate) fn bad_values(&self) -> Option<Vec<BadValues>> {
        let has_rows = |problem: &Problem| problem.bad.iter().any(|bad| !bad.rows.is_empty());
        self.0.iter().all(has_rows).then(|| self.0.iter().flat_map(|problem| problem.bad.clone()).collect())
    }

    pub(crate) fn in_file_order(mut self) -> Self {
        self.0.sort_by_key(|problem| problem.span.as_ref().map(|span| span.start));
        self
    }

    /// This error, with earlier ones before it.
    pub(crate) fn after(self, earlier: Vec<Self>) -> Self {
        Self(earlier.into_iter().flat_map(|error| error.0).chain(self.0).collect())
    }

    /// All of the errors as one, or `Ok` if there are none.
    pub(crate) fn gather(errors: impl IntoIterator<Item = Self>) -> Result<()> {
        let problems: Vec<_> = errors.into_iter().flat_map(|error| error.0).collect();
        if problems.is_empty() { Ok(()) } else { Err(Self(problems)) }
    }

    /// Every value, or every error.
    pub(crate) fn all<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let mut errors = Vec::new();
        let values = results.into_iter().filter_map(|result| result.map_err(|error| errors.push(error)).ok()).collect();
        Self::gather(errors).map(|()| values)
    }
}

/// A mistake unless `holds`.
pub(crate) fn ensure(holds: bool, option: &str, problem: &str, remedy: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::job(format!("`{option}` {problem}")).remedy(remedy).about(option)) }
}

/// Turns a panic into an error, since libraries meet some bad input with one.
///
/// # Errors
/// Those of `work`, and its panic.
pub fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let said = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let said = said.unwrap_or_default().lines().next().unwrap_or_default();
        let said = said.rsplit_once("` value").map_or(said, |(_, cause)| cause.trim_start_matches(": "));
        Err(Error::data(format!("Onefold met something that it cannot handle ({})", crate::printable(said, 200)))
            .remedy("please report this, with the job"))
    })
}

/// The deepest cause of a library's error, which is the one in plain words.
pub(crate) fn deepest_cause(error: &dyn std::error::Error) -> String {
    match error.source() {
        Some(cause) => deepest_cause(cause),
        None => error.to_string().replace('\n', "; "),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, problem) in self.0.iter().enumerate() {
            write!(f, "{}error: {}", if at == 0 { "" } else { "\n\n" }, problem.message)?;
            if let Some(excerpt) = &problem.excerpt {
                write!(f, "\n{excerpt}")?;
            }
            if let Some(remedy) = &problem.remedy {
                write!(f, "\nhelp: {remedy}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<PolarsError> for Error {
    /// Keeps the first line alone: the rest is a query plan, or hints at options that a job lacks.
    fn from(mut error: PolarsError) -> Self {
        while let PolarsError::Context { error: cause, .. } | PolarsError::ExprContext { error: cause, .. } = error {
            error = *cause;
        }
        if let PolarsError::IO { error, .. } = &error
            && let Some(ours) = error.get_ref().and_then(|cause| cause.downcast_ref::<Self>())
        {
            return ours.clone();
        }
        Self::data(error.to_string().lines().next().unwrap_or_default())
    }
}
