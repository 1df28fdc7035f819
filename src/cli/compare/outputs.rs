//! Whether two runs wrote the same.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use onefold::polars::prelude::*;
use onefold::{Job, RunOptions, TableSpec};

/// Sums of floats may differ in their last digits.
const TOLERANCE: f64 = 1e-9;

pub fn are_same(ours: &Path, theirs: &Path) -> bool {
    if same_bytes(ours, theirs).unwrap_or(false) {
        return true;
    }
    let read = |path: &Path| {
        onefold::preview(&Job::new("").table("output", TableSpec::read(path)), "output", &RunOptions::default())?
            .collect()
    };
    let (Ok(ours), Ok(theirs)) = (read(ours), read(theirs)) else { return false };
    let is_same =
        |(ours, theirs): (&Column, &Column)| ours.equals_missing(theirs) || are_close(ours, theirs).unwrap_or(false);
    ours.shape() == theirs.shape()
        && ours.get_column_names() == theirs.get_column_names()
        && ours.columns().iter().zip(theirs.columns()).all(is_same)
}

fn same_bytes(ours: &Path, theirs: &Path) -> std::io::Result<bool> {
    let (mut ours, mut theirs) = (BufReader::new(File::open(ours)?), BufReader::new(File::open(theirs)?));
    loop {
        let (a, b) = (ours.fill_buf()?, theirs.fill_buf()?);
        let length = a.len().min(b.len());
        if length == 0 || a[..length] != b[..length] {
            return Ok(a.is_empty() && b.is_empty());
        }
        ours.consume(length);
        theirs.consume(length);
    }
}

/// A float that was written as text reads back as a decimal with many places.
fn are_close(ours: &Column, theirs: &Column) -> PolarsResult<bool> {
    let is_inexact = |values: &Column| values.dtype().is_float() || matches!(values.dtype(), DataType::Decimal(_, 9..));
    let (a, b) = (ours.cast(&DataType::Float64)?, theirs.cast(&DataType::Float64)?);
    let is_close = |pair: (Option<f64>, Option<f64>)| match pair {
        (Some(a), Some(b)) => a.total_cmp(&b).is_eq() || (a - b).abs() <= TOLERANCE * a.abs().max(b.abs()),
        (a, b) => a == b,
    };
    Ok((is_inexact(ours) || is_inexact(theirs)) && a.f64()?.iter().zip(b.f64()?.iter()).all(is_close))
}
