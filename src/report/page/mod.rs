//! Fills the page's template, which escapes every value.

use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use super::graph::Graph;
use super::privacy::Privacy;
use super::{Drawing, Findings};
use crate::Chart;
use crate::job::owner;
use crate::names::{quoted, unknown};
use crate::{Error, Job, Result, Summary};

const CHART_LIBRARY: &str = include_str!("chart.min.js");
const SCRIPT: &str = include_str!("page.js");

/// All that the page shows but the summary, with what is private taken out.
pub struct Run<'a> {
    job: &'a Job,
    findings: Vec<(&'a str, Findings)>,
    drawings: Vec<Drawing>,
    privacy: Privacy,
    hides_samples: bool,
}

impl<'a> Run<'a> {
    /// `is_whole` says that all tables were made, so that a private name which none has is a mistake.
    pub fn new(
        job: &'a Job,
        mut findings: Vec<(&'a str, Findings)>,
        drawings: Vec<Drawing>,
        hides_samples: bool,
        is_whole: bool,
    ) -> Result<Self> {
        let privacy = Privacy::of(job, &findings, hides_samples);
        if let Some(name) = job.private.iter().find(|name| is_whole && !privacy.knows(name)) {
            let columns: Vec<_> = findings
                .iter()
                .flat_map(|(_, found)| &found.effects)
                .flat_map(|effect| &effect.added)
                .map(String::as_str)
                .collect();
            return Err(unknown("column", name, &columns).within("private"));
        }
        if let Some(name) = drawings.iter().flat_map(|drawing| &drawing.columns).find(|name| privacy.covers(name)) {
            return Err(Error::job(format!(
                "a chart would show {}, which is private or made from what is",
                quoted(name)
            ))
            .remedy("leave it out of the chart, or make it in a step that names no private column"));
        }
        let shows_any = |chart: &&Chart| is_opaque(&chart.table) || holds_side_table(job, owner(&chart.table));
        if let Some(chart) = job.charts.iter().map(|chart| &**chart).filter(|_| !job.private.is_empty()).find(shows_any)
        {
            return Err(Error::job(format!("a chart of {} could show private values", quoted(&chart.table)))
                .remedy("chart a table that is not made from rejects, conflicts or the like"));
        }
        for (name, found) in &mut findings {
            privacy.blank_findings(found, holds_side_table(job, name));
        }
        Ok(Self { job, findings, drawings, privacy, hides_samples })
    }
}

/// Whether it is a side table that holds any column's values under names of its own.
fn is_opaque(table: &str) -> bool {
    table != owner(table) && !table.ends_with(".links")
}

fn holds_side_table(job: &Job, name: &str) -> bool {
    job.needed([name]).iter().any(|table| job.tables[*table].inputs().into_iter().any(is_opaque))
}

/// Digits in groups of three. Other text stays as it is.
fn grouped(value: Value) -> String {
    let text = value.to_string();
    let (start, end) = (usize::from(text.starts_with('-')), text.find('.').unwrap_or(text.len()));
    if start >= end || !text[start..end].bytes().all(|byte| byte.is_ascii_digit()) {
        return text;
    }
    let groups: Vec<_> = text.as_bytes()[start..end].rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}{}", &text[..start], groups.join(","), &text[end..])
}

pub fn render(run: &Run, summary: &Summary) -> Result<String> {
    let mut summary = summary.clone();
    let steps = summary.tables.iter_mut().flat_map(|table| &mut table.steps).map(|step| &mut step.notes);
    steps
        .chain(summary.outputs.iter_mut().map(|output| &mut output.notes))
        .for_each(|notes| run.privacy.blank_notes(notes));
    let shown = |(name, found): &(&str, Findings)| {
        Some((summary.tables.iter().find(|table| table.name == *name)?, Value::from(Serde(found))))
    };
    let (tables, findings): (Vec<_>, Vec<_>) = run.findings.iter().filter_map(shown).unzip();
    let hash = |script: &str| openssl::base64::encode_block(&openssl::sha::sha256(script.as_bytes()));
    let now = chrono::Utc::now();
    let values = context! {
        title => run.job.file.as_ref().and_then(|(path, _)| Some(path.file_name()?.to_string_lossy())),
        time => now.format("%Y-%m-%d %H:%M UTC").to_string(),
        stamp => now.format("%Y%m%d-%H%M%S").to_string(),
        version => env!("CARGO_PKG_VERSION"),
        graph => Serde(Graph::of(run.job, &tables)?),
        outputs => Serde(&summary.outputs), seconds => summary.seconds,
        usage => Serde(summary.usage),
        tables => Serde(&tables), findings, drawings => Serde(&run.drawings),
        hides_samples => run.hides_samples,
        style => include_str!("page.css"),
        scripts => [CHART_LIBRARY, SCRIPT].map(|script| (script, hash(script))),
    };
    let mut templates = Environment::new();

    templates.add_filter("grouped", grouped);
    templates.add_filter("size", |bytes: u64| indicatif::HumanBytes(bytes).to_string());
    templates.add_filter("fixed", |number: f64, places: usize| format!("{number:.places$}"));
    let parts =
        [("parts.html", include_str!("parts.html")), ("consolidation.html", include_str!("consolidation.html"))];
    let page = parts.into_iter().try_for_each(|(name, text)| templates.add_template(name, text));
    page.and_then(|()| templates.render_named_str("page.html", include_str!("page.html"), values)).map_err(|cause| {
        Error::data(format!("cannot draw the report: {cause}")).remedy("please report this, with the job")
    })
}
