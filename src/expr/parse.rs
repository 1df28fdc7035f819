//! SQL text to a Polars expression. A few forms are first put in words that Polars reads exactly.

use std::ops::ControlFlow;

use polars::prelude::Expr;
use sqlparser::ast::{self, BinaryOperator, Ident, UnaryOperator, Value, WindowType};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError, ParserOptions};
use sqlparser::tokenizer::Token;

use crate::names::quoted;
use crate::value::Number;
use crate::{Error, Result};

/// Each operator nests the tree, and the stack is finite.
const MAX_DEPTH: usize = 200;

/// Polars runs any other function over its whole partition, whatever the order.
const ORDERED_WINDOWS: [&str; 8] = ["sum", "min", "max", "lag", "lead", "row_number", "rank", "dense_rank"];

pub fn parse(sql: &str) -> Result<Expr> {
    let mistake = |problem: &str| {
        Error::job(format!("{} is not an expression that can be used: {problem}", quoted(sql)))
            .remedy("write SQL, with 'text' in single quotes and \"Column names\" in double quotes")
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
    let name = |name: String| ast::Expr::Identifier(Ident::with_quote('"', name));
    match node {
        // A nested field's column has dots in its name.
        ast::Expr::CompoundIdentifier(parts) => {
            *node = name(parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join("."))
        }
        ast::Expr::Function(function)
            if function.args == ast::FunctionArguments::None
                && function.name.to_string().eq_ignore_ascii_case("user") =>
        {
            *node = name(function.name.to_string());
        }
        ast::Expr::Function(ast::Function { name, over: Some(WindowType::WindowSpec(window)), .. })
            if !window.order_by.is_empty() && !ORDERED_WINDOWS.contains(&name.to_string().to_lowercase().as_str()) =>
        {
            return ControlFlow::Break(format!("a window with ORDER BY takes one of {}", ORDERED_WINDOWS.join(", ")));
        }
        // As comparisons, the items meet the column's type by the same rules as everywhere.
        ast::Expr::InList { expr, list, negated } if !list.is_empty() => {
            let any = equals_any(expr, list);
            *node =
                if *negated { nested(ast::Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(any) }) } else { any };
        }
        // Polars reads a number as 64 bits.
        ast::Expr::Value(ast::ValueWithSpan { value: Value::Number(text, _), .. })
            if text.len() > 15 || text.contains(['e', 'E']) =>
        {
            let Some(number) = Number::parse(text) else {
                return ControlFlow::Break(format!("{text} has more than 38 digits"));
            };
            if let Ok(exact) = syntax_tree(&format!("CAST('{text}' AS DECIMAL(38, {}))", number.places)) {
                *node = exact;
            }
        }
        _ => {}
    }
    ControlFlow::Continue(())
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
