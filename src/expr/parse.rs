//! SQL text to a Polars expression. A few forms are first put in words that Polars reads exactly.

use std::ops::ControlFlow;

use polars::prelude::Expr;
use sqlparser::ast::{self, BinaryOperator, UnaryOperator};
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError, ParserOptions};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::window::{self, Window};
use crate::names::quoted;
use crate::value::Number;
use crate::{Error, Result};

/// Each operator nests the tree, and the stack is finite.
const MAX_DEPTH: usize = 200;
const MAX_LINKS: usize = 500;
const MAX_WORDS: usize = 20_000;

/// Rewording repeats an operand, so nesting it multiplies the text.
const MAX_REWORDED_BYTES: usize = 100_000;

/// The expression, and the windows whose columns it uses.
pub fn parse(sql: &str) -> Result<(Expr, Vec<Window>)> {
    let mut tree = syntax_tree(sql).map_err(|problem| mistake(sql, &problem))?;
    let mut windows = Vec::new();
    let expand =
        |node: &mut ast::Expr| window::expand(node).map_or(ControlFlow::Continue(()), |sql| replace(node, &sql));
    let lift =
        |node: &mut ast::Expr| window::lift(node, &mut windows).map_or_else(ControlFlow::Break, ControlFlow::Continue);
    let problem = ast::visit_expressions_mut(&mut tree, expand).break_value();
    if let Some(problem) = problem.or_else(|| ast::visit_expressions_mut(&mut tree, lift).break_value()) {
        return Err(mistake(sql, &problem));
    }
    Ok((translate(tree).map_err(|problem| mistake(sql, &problem))?, windows))
}

pub(super) fn to_polars(tree: ast::Expr) -> Result<Expr> {
    let sql = tree.to_string();
    translate(tree).map_err(|problem| mistake(&sql, &problem))
}

fn translate(mut tree: ast::Expr) -> Result<Expr, String> {
    ast::visit_expressions_mut(&mut tree, reword).break_value().map_or(Ok(()), Err)?;
    polars::sql::sql_expr(format!("({tree})")).map_err(|error| Error::from(error).message().to_owned())
}

fn mistake(sql: &str, problem: &str) -> Error {
    Error::job(format!("{} is not an expression that can be used: {problem}", quoted(sql)))
        .remedy("write SQL with the functions that the manual lists, 'text' in single quotes and \"Column names\" in double quotes")
        .about(sql)
}

/// A column's name, as SQL.
pub fn identifier(name: &str) -> ast::Expr {
    ast::Expr::Identifier(ast::Ident::with_quote('"', name.replace('"', "\"\"")))
}

/// Text, as SQL.
pub fn text_literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub fn query(sql: &str) -> Result<Box<ast::Query>, String> {
    parsed(sql.trim_end().trim_end_matches(';'), |parser| parser.parse_query())
}

fn syntax_tree(sql: &str) -> Result<ast::Expr, String> {
    parsed(sql, |parser| parser.parse_expr())
}

fn parsed<T: ast::Visit>(sql: &str, parse: impl Fn(&mut Parser) -> Result<T, ParserError>) -> Result<T, String> {
    check_length(sql)?;
    let whole = || {
        let mut parser =
            Parser::new(&GenericDialect).with_options(ParserOptions::new().with_unescape(false)).try_with_sql(sql)?;
        let tree = parse(&mut parser)?;
        parser.expect_token(&Token::EOF).map(|_| tree)
    };
    let tree = whole().map_err(|error| error.to_string().trim_start_matches("sql parser error: ").to_owned())?;
    let is_deep = |node: &ast::Expr| match std::iter::successors(Some(node), left_operand).nth(MAX_DEPTH) {
        Some(_) => ControlFlow::Break(format!("it chains more than {MAX_DEPTH} operators")),
        None => ControlFlow::Continue(()),
    };
    ast::visit_expressions(&tree, is_deep).break_value().map_or(Ok(tree), Err)
}

/// A tree that is too deep cannot even be dropped, so this comes before it is built.
fn check_length(sql: &str) -> Result<(), String> {
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize().unwrap_or_default();
    let is_listed = |token: &&Token| {
        matches!(token, Token::Comma | Token::Whitespace(_) | Token::Number(..) | Token::SingleQuotedString(_))
    };
    let nests = |token: &&Token| match token {
        Token::Word(word) => [Keyword::UNION, Keyword::WHEN, Keyword::IS, Keyword::JOIN].contains(&word.keyword),
        other => **other == Token::DoubleColon,
    };
    if tokens.iter().filter(nests).count() > MAX_LINKS {
        Err(format!("it has more than {MAX_LINKS} of UNION, JOIN, WHEN, IS and ::"))
    } else if tokens.iter().filter(|token| !is_listed(token)).count() > MAX_WORDS {
        Err(format!("it has more than {MAX_WORDS} words and signs"))
    } else {
        Ok(())
    }
}

fn left_operand<'a>(node: &&'a ast::Expr) -> Option<&'a ast::Expr> {
    match node {
        ast::Expr::BinaryOp { left, .. } => Some(left),
        _ => None,
    }
}

fn reword(node: &mut ast::Expr) -> ControlFlow<String> {
    use ast::Expr::*;
    let position = |part: &ast::Expr, whole: &ast::Expr| {
        let before = format!("length(split_part({whole}, {part}, 1))");
        format!("CASE WHEN {before} < length({whole}) THEN {before} + 1 WHEN ({whole}) IS NOT NULL THEN 0 END")
    };
    let reworded = match &*node {
        // A nested field's column has dots in its name.
        CompoundIdentifier(parts) => {
            format!("\"{}\"", parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join("."))
        }
        // Polars gives null for a date that does not exist.
        TypedString(typed) if typed.data_type == ast::DataType::Date => format!("CAST({} AS DATE)", typed.value),
        Interval(ast::Interval { value, leading_field: None, .. }) if !is_interval(&value.to_string()) => {
            return ControlFlow::Break(format!(
                "{value} is not an interval such as '90 minutes', or is over 270 years"
            ));
        }
        Tuple(_) => return ControlFlow::Break("values cannot be listed in brackets here".to_owned()),
        // As comparisons, the items meet the column's type by the same rules as everywhere.
        In { expr, target: ast::InTarget::List(list), negated, .. } if !list.is_empty() => {
            let any = equals_any(expr, list);
            *node = if *negated { nested(UnaryOp { op: UnaryOperator::Not, expr: Box::new(any) }) } else { any };
            return ControlFlow::Continue(());
        }
        // Polars would match the whole text, which is slower than a search for the part.
        Like { negated, any: false, expr, pattern, escape_char: None }
            if let Some(part) = pattern.to_string().strip_circumfix("'%", "%'")
                && matches!(**pattern, Value(_))
                && !part.contains(['%', '_', '\\']) =>
        {
            format!("{}regexp_like({expr}, '{}')", if *negated { "NOT " } else { "" }, regex::escape(part))
        }
        // Polars gives null for a null.
        IsTrue(value) => format!("({value}) IS NOT DISTINCT FROM TRUE"),
        IsFalse(value) => format!("({value}) IS NOT DISTINCT FROM FALSE"),
        IsNotTrue(value) => format!("({value}) IS DISTINCT FROM TRUE"),
        IsNotFalse(value) => format!("({value}) IS DISTINCT FROM FALSE"),
        // Polars takes the part for a pattern, and counts bytes.
        Position { expr, r#in } => position(expr, r#in),
        // Polars reads a number as 64 bits.
        Value(ast::ValueWithSpan { value: ast::Value::Number(text, _), .. })
            if text.len() > 15 || text.contains(['e', 'E']) =>
        {
            let Some(number) = Number::parse(text) else {
                return ControlFlow::Break(format!("{text} has more than 38 digits"));
            };
            format!("CAST('{text}' AS DECIMAL(38, {}))", number.places)
        }
        Function(function) => match (function.name.to_string().to_lowercase().as_str(), &arguments(function)[..]) {
            ("user", []) => format!("\"{}\"", function.name),
            // Polars guesses the order of day and month.
            (dtype @ ("date" | "time" | "timestamp" | "datetime"), [value]) => format!("CAST({value} AS {dtype})"),
            (part @ ("year" | "quarter" | "month" | "day" | "hour" | "minute"), [value]) => {
                format!("EXTRACT({part} FROM {value})")
            }
            ("date_trunc", [part, value]) => {
                let [year, month] = ["year", "month"].map(|part| format!("EXTRACT({part} FROM {value})"));
                let clock = |format: &str| format!("CAST(strftime({value}, '%Y-%m-%d {format}') AS TIMESTAMP)");
                match part.to_string().to_lowercase().trim_matches('\'') {
                    "year" => format!("CAST({year} || '-01-01' AS DATE)"),
                    "quarter" => format!("CAST({year} || '-' || ({month} - ({month} - 1) % 3) || '-01' AS DATE)"),
                    "month" => format!("CAST({value} AS DATE) - EXTRACT(day FROM {value}) + 1"),
                    "week" => format!("CAST({value} AS DATE) - EXTRACT(isodow FROM {value}) + 1"),
                    "day" => format!("CAST({value} AS DATE)"),
                    "hour" => clock("%H:00"),
                    "minute" => clock("%H:%M"),
                    _ => {
                        return ControlFlow::Break(
                            "date_trunc takes year, quarter, month, week, day, hour or minute".to_owned(),
                        );
                    }
                }
            }
            // For a null, Polars leaves the text as it is, or fails in a batch of one row.
            ("replace", [text, part, new]) if !matches!(new, Value(_)) => {
                format!("CASE WHEN ({new}) IS NOT NULL THEN replace({text}, {part}, coalesce({new}, '')) END")
            }
            ("strpos", [whole, part]) => position(part, whole),
            _ => return ControlFlow::Continue(()),
        },
        _ => return ControlFlow::Continue(()),
    };
    replace(node, &reworded)
}

/// Polars panics at other text, and wraps around past 64 bits of nanoseconds.
fn is_interval(literal: &str) -> bool {
    let fits = |span: polars::prelude::Duration| span.months() <= 3240 && span.weeks() * 7 + span.days() <= 100_000;
    let has_many_hours = literal.contains(['h', 'H']);
    let most_digits = if has_many_hours { 6 } else { 8 };
    literal.split(|c: char| !c.is_ascii_digit()).all(|digits| digits.len() <= most_digits)
        && polars::prelude::Duration::try_parse_interval(literal.trim_matches('\'')).is_ok_and(fits)
}

fn replace(node: &mut ast::Expr, sql: &str) -> ControlFlow<String> {
    match syntax_tree(sql) {
        Ok(tree) if sql.len() <= MAX_REWORDED_BYTES => *node = nested(tree),
        _ => return ControlFlow::Break("it nests too deeply".to_owned()),
    }
    ControlFlow::Continue(())
}

pub(super) fn arguments(function: &ast::Function) -> Vec<&ast::Expr> {
    let ast::FunctionArguments::List(list) = &function.args else { return Vec::new() };
    let value = |argument| {
        if let &ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(ref value)) = argument {
            Some(value)
        } else {
            None
        }
    };
    list.args.iter().filter_map(value).collect()
}

fn equals_any(value: &ast::Expr, items: &[ast::Expr]) -> ast::Expr {
    let (left, op, right) = match items {
        [item] => (nested(value.clone()), BinaryOperator::Eq, nested(item.clone())),
        _ => {
            let (first, second) = items.split_at(items.len() / 2);
            (equals_any(value, first), BinaryOperator::Or, equals_any(value, second))
        }
    };
    nested(ast::Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) })
}

fn nested(node: ast::Expr) -> ast::Expr {
    ast::Expr::Nested(Box::new(node))
}
