//! SQL text to a Polars expression. A few forms are first put in words that Polars reads exactly.

use std::ops::ControlFlow;

use polars::prelude::Expr;
use sqlparser::ast::{self, BinaryOperator, UnaryOperator, WindowType};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError, ParserOptions};
use sqlparser::tokenizer::Token;

use crate::names::quoted;
use crate::value::Number;
use crate::{Error, Result};

/// Each operator nests the tree, and the stack is finite.
const MAX_DEPTH: usize = 200;

/// Rewording repeats an operand, so nesting it multiplies the text.
const MAX_REWORDED_BYTES: usize = 100_000;

pub fn parse(sql: &str) -> Result<Expr> {
    let mistake = |problem: &str| {
        Error::job(format!("{} is not an expression that can be used: {problem}", quoted(sql)))
            .remedy("write SQL with the functions that the manual lists, 'text' in single quotes and \"Column names\" in double quotes")
            .about(sql)
    };
    let mut tree =
        syntax_tree(sql).map_err(|error| mistake(error.to_string().trim_start_matches("sql parser error: ")))?;
    if std::iter::successors(Some(&tree), left_operand).nth(MAX_DEPTH).is_some() {
        return Err(mistake(&format!("it chains more than {MAX_DEPTH} operators")));
    }
    if let ControlFlow::Break(problem) = ast::visit_expressions_mut(&mut tree, reword) {
        return Err(mistake(&problem));
    }
    polars::sql::sql_expr(format!("({tree})")).map_err(|error| mistake(Error::from(error).message()))
}

fn syntax_tree(sql: &str) -> Result<ast::Expr, ParserError> {
    let mut parser =
        Parser::new(&GenericDialect).with_options(ParserOptions::new().with_unescape(false)).try_with_sql(sql)?;
    let tree = parser.parse_expr()?;
    parser.expect_token(&Token::EOF)?;
    Ok(tree)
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
        // As comparisons, the items meet the column's type by the same rules as everywhere.
        InList { expr, list, negated } if !list.is_empty() => {
            let any = equals_any(expr, list);
            *node = if *negated { nested(UnaryOp { op: UnaryOperator::Not, expr: Box::new(any) }) } else { any };
            return ControlFlow::Continue(());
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
        // Polars ignores the order for most functions, and NULLS LAST and ties for the rest.
        Function(ast::Function { over: Some(WindowType::WindowSpec(window)), .. }) if !window.order_by.is_empty() => {
            return ControlFlow::Break("a window cannot have ORDER BY".to_owned());
        }
        Function(function) => match (function.name.to_string().to_lowercase().as_str(), &arguments(function)[..]) {
            ("user", []) => format!("\"{}\"", function.name),
            // Polars guesses the order of day and month.
            (dtype @ ("date" | "time" | "timestamp" | "datetime"), [value]) => format!("CAST({value} AS {dtype})"),
            (part @ ("year" | "quarter" | "month" | "day" | "hour" | "minute"), [value]) => {
                format!("EXTRACT({part} FROM {value})")
            }
            ("strpos", [whole, part]) => position(part, whole),
            _ => return ControlFlow::Continue(()),
        },
        _ => return ControlFlow::Continue(()),
    };
    match syntax_tree(&reworded) {
        Ok(tree) if reworded.len() <= MAX_REWORDED_BYTES => *node = nested(tree),
        _ => return ControlFlow::Break("it nests too deeply".to_owned()),
    }
    ControlFlow::Continue(())
}

fn arguments(function: &ast::Function) -> Vec<&ast::Expr> {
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
