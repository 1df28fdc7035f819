//! Finds an expression's windows, and what each asks for.

use sqlparser::ast::{self, WindowFrameBound, WindowFrameUnits, WindowType};

use super::compute::Function;
use crate::expr::parse::{arguments, identifier};
use crate::table::{Frame, TEMPORARY};
use crate::value::{Number, Span};

pub struct Window {
    /// The name of its result.
    pub column: String,
    pub syntax: ast::Function,
    pub spec: ast::WindowSpec,
    /// `None` for an aggregate of whole groups, which Polars computes.
    pub function: Option<Function>,
    pub frame: Frame,
}

impl Window {
    pub fn call(&self) -> ast::Expr {
        ast::Expr::Function(self.syntax.clone())
    }
}

fn spec_of(node: &ast::Expr) -> Option<(&ast::Function, &ast::WindowSpec)> {
    let ast::Expr::Function(call @ ast::Function { over: Some(WindowType::WindowSpec(spec)), .. }) = node else {
        return None;
    };
    Some((call, spec))
}

fn is_whole_group(spec: &ast::WindowSpec) -> bool {
    spec.order_by.is_empty() && spec.window_frame.is_none()
}

/// SQL for a function that others can stand for, so that its arithmetic is exact like any other.
pub fn expand(node: &ast::Expr) -> Option<String> {
    let ast::Expr::Function(call) = node else { return None };
    let name = call.name.to_string().to_lowercase();
    let over = match spec_of(node) {
        Some((_, spec)) if is_plain(call) && !(is_whole_group(spec) && Function::is_aggregate(&name)) => {
            format!("OVER ({spec})")
        }
        None if call.over.is_none() && ["lag", "lead", "pct_change", "row_number"].contains(&name.as_str()) => {
            "OVER ()".to_owned()
        }
        _ => return None,
    };
    let change = |value: &ast::Expr, rows: &dyn std::fmt::Display| {
        format!("(({value}) - lag({value}, {rows}) {over}) / NULLIF(lag({value}, {rows}) {over}, 0)")
    };
    Some(match (name.as_str(), &arguments(call)[..]) {
        ("avg", [value]) => format!("sum({value}) {over} / NULLIF(count({value}) {over}, 0)"),
        ("median", [value]) => format!("(median_low({value}) {over} + median_high({value}) {over}) / 2"),
        ("pct_change", [value]) => change(value, &1),
        ("pct_change", [value, rows]) => change(value, rows),
        ("lag" | "lead", [value, rows, default]) => {
            format!("CASE WHEN {name}(1, {rows}) {over} IS NULL THEN {default} ELSE {name}({value}, {rows}) {over} END")
        }
        _ if call.over.is_none() => format!("{call} {over}"),
        _ => return None,
    })
}

fn is_plain(call: &ast::Function) -> bool {
    let is_bare = |list: &ast::FunctionArgumentList| list.duplicate_treatment.is_none() && list.clauses.is_empty();
    call.filter.is_none()
        && call.null_treatment.is_none()
        && matches!(&call.args, ast::FunctionArguments::List(list) if is_bare(list))
}

/// If the node is a window, adds it to `windows` and leaves the name of its column in its place.
pub fn lift(node: &mut ast::Expr, windows: &mut Vec<Window>) -> Result<(), String> {
    let Some((call, spec)) = spec_of(node) else { return Ok(()) };
    if spec.window_name.is_some() {
        return Err("a window cannot extend another; spell it out".to_owned());
    }
    let column = format!("{TEMPORARY}{call}");
    if windows.iter().all(|window| window.column != column) {
        let name = call.name.to_string().to_lowercase();
        let function = match Function::named(&name, &arguments(call)) {
            _ if is_whole_group(spec) && Function::is_aggregate(&name) => None,
            _ if !is_plain(call) => {
                return Err("an ordered window takes no DISTINCT, FILTER or IGNORE NULLS".to_owned());
            }
            function => Some(function?),
        };
        windows.push(Window {
            column: column.clone(),
            syntax: call.clone(),
            spec: spec.clone(),
            function,
            frame: frame(spec)?,
        });
    }
    *node = identifier(&column);
    Ok(())
}

/// By default from the group's first row to the last that has this one's keys.
fn frame(spec: &ast::WindowSpec) -> Result<Frame, String> {
    let Some(frame) = &spec.window_frame else {
        return Ok(Frame::Values { reach: [None, Some(Number::default())], is_time: false });
    };
    let bounds = [&frame.start_bound, frame.end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow)];
    if matches!(bounds, [WindowFrameBound::Following(None), _] | [_, WindowFrameBound::Preceding(None)]) {
        return Err("its frame ends before it starts".to_owned());
    }
    let mut is_time = false;
    let mut offset = |bound: &WindowFrameBound| {
        let (distance, sign) = match bound {
            WindowFrameBound::CurrentRow => return Ok(Some(Number::default())),
            WindowFrameBound::Preceding(None) | WindowFrameBound::Following(None) => return Ok(None),
            WindowFrameBound::Preceding(Some(distance)) => (distance.to_string(), -1),
            WindowFrameBound::Following(Some(distance)) => (distance.to_string(), 1),
        };
        let span = || Some(distance.strip_prefix("INTERVAL ")?.replace('\'', "").parse::<Span>().ok()?.nanos()?.into());
        let number = Number::parse(&distance).or_else(|| span().map(|digits| Number { digits, places: 0 }));
        is_time |= distance.starts_with("INTERVAL");
        let problem = || format!("{distance} is neither a number nor an interval of weeks or less");
        number.map(|number| Some(Number { digits: sign * number.digits, ..number })).ok_or_else(problem)
    };
    let reach = [offset(bounds[0])?, offset(bounds[1])?];
    match frame.units {
        WindowFrameUnits::Range => Ok(Frame::Values { reach, is_time }),
        WindowFrameUnits::Rows if !is_time && reach.iter().flatten().all(|rows| rows.places == 0) => {
            Ok(Frame::Rows(reach.map(|rows| Some(rows?.digits.clamp(i64::MIN.into(), i64::MAX.into()) as i64))))
        }
        _ => Err("a frame is ROWS with whole numbers, or RANGE".to_owned()),
    }
}
