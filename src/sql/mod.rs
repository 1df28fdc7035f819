//! `sql` tables. A query's clauses run as steps, so its arithmetic, types and joins follow their rules.
//!
//! Polars' own planner would read `1.07` as a float and cut a product's places.

mod from;
mod scope;
mod select;

use std::collections::HashMap;
use std::ops::ControlFlow;

use serde::Deserialize;
use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier, Visit, Visitor};

use self::scope::{Relation, plain};
use crate::names::{fold, quoted};
use crate::step::Dedupe;
use crate::{Context, Error, Result, Step, Table, expr};

/// A `SELECT` over the job's other tables.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "String")]
pub struct Sql {
    query: Result<Box<ast::Query>>,
    tables: Vec<String>,
    /// Its text, if it uses columns by their names alone.
    wording: Option<String>,
}

impl From<String> for Sql {
    fn from(text: String) -> Self {
        let query = expr::query(&text).map_err(|problem| {
            Error::job(format!("the query cannot be read: {problem}"))
                .remedy("write one SELECT, with 'text' in single quotes")
        });
        let mut finder = TableFinder::default();
        query.iter().for_each(|query| _ = query.visit(&mut finder));
        Self { query, tables: finder.tables, wording: (!finder.has_unnamed).then_some(text) }
    }
}

impl Sql {
    pub(crate) fn tables(&self) -> &[String] {
        &self.tables
    }

    pub(crate) fn may_name(&self, heading: &str) -> bool {
        self.wording.as_ref().is_none_or(|wording| expr::may_name(wording, heading))
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.query.as_ref().map(drop).map_err(Error::clone)
    }

    /// Whether the query gives for a table what it gives for the parts of it, put together.
    pub(crate) fn goes_row_by_row(&self, table: &str) -> bool {
        use ast::JoinOperator::{CrossJoin, Inner, Join, Left, LeftOuter};
        let Ok(query) = &self.query else { return true };
        let SetExpr::Select(select) = &*query.body else { return false };
        let Some(first) = select.from.first() else { return true };
        let is_it = |name: &ast::ObjectName| fold(&table_name(name)) == fold(table);
        let mut mentions = 0;
        _ = ast::visit_relations(query, |name| {
            mentions += usize::from(is_it(name));
            ControlFlow::<()>::Continue(())
        });
        let looks_around = |node: &ast::Expr| select::is_aggregate(node) || crate::expr::is_window(node);
        matches!(&first.relation, ast::TableFactor::Table { name, .. } if is_it(name))
            && mentions == 1
            && first
                .joins
                .iter()
                .all(|join| matches!(join.join_operator, Join(_) | Inner(_) | Left(_) | LeftOuter(_) | CrossJoin(_)))
            && (&query.limit_clause, &query.fetch, &select.distinct, &select.having) == (&None, &None, &None, &None)
            && matches!(&select.group_by, ast::GroupByExpr::Expressions(keys, _) if keys.is_empty())
            && ast::visit_expressions(&**select, |node| {
                if looks_around(node) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })
            .is_continue()
    }

    pub(crate) fn run(&self, context: &Context) -> Result<Table> {
        let quiet = context.quiet();
        Planner { context: &quiet, common: HashMap::new(), wording: None }
            .query(self.query.as_ref().map_err(Error::clone)?)
    }
}

/// Finds the tables that a query reads, other than those of its `WITH`.
#[derive(Default)]
struct TableFinder {
    tables: Vec<String>,
    /// Some columns are taken by a `*`, or by their positions.
    has_unnamed: bool,
    /// For each query that is open, the names of its `WITH`, and how many of those are defined so far.
    common: Vec<(Vec<String>, usize)>,
}

impl Visitor for TableFinder {
    type Break = ();

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        let names = query.with.iter().flat_map(|with| &with.cte_tables).map(|table| fold(&plain(&table.alias.name)));
        let is_recursive = query.with.as_ref().is_some_and(|with| with.recursive);
        self.common.push((names.collect(), if is_recursive { usize::MAX / 2 } else { 0 }));
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &ast::Query) -> ControlFlow<()> {
        self.common.pop();
        self.common.last_mut().into_iter().for_each(|(_, defined)| *defined += 1);
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &ast::Select) -> ControlFlow<()> {
        self.has_unnamed |= !select::names_all(select);
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &ast::TableFactor) -> ControlFlow<()> {
        self.has_unnamed |=
            matches!(factor, ast::TableFactor::Table { alias: Some(alias), .. } if !alias.columns.is_empty());
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &ast::ObjectName) -> ControlFlow<()> {
        let name = table_name(name);
        let is_common =
            self.common.iter().any(|(names, defined)| names.iter().take(*defined).any(|ours| *ours == fold(&name)));
        if !is_common && !self.tables.contains(&name) {
            self.tables.push(name);
        }
        ControlFlow::Continue(())
    }
}

fn table_name(name: &ast::ObjectName) -> String {
    name.0.iter().filter_map(|part| part.as_ident()).map(plain).collect::<Vec<_>>().join(".")
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::job(format!("{} cannot be used in a query", quoted(&what.to_string()))).remedy("the manual lists what can")
}

#[derive(Clone)]
struct Planner<'a> {
    context: &'a Context<'a>,
    /// The tables of `WITH`, by folded name.
    common: HashMap<String, Table>,
    /// The text of the `SELECT` at hand, unless it has a `*`. A column that it never names need not be joined.
    wording: Option<String>,
}

impl Planner<'_> {
    fn query(&self, query: &ast::Query) -> Result<Table> {
        let mut planner = self.clone();
        if query.with.as_ref().is_some_and(|with| with.recursive)
            || query.fetch.is_some()
            || !query.pipe_operators.is_empty()
        {
            return Err(unsupported("RECURSIVE, FETCH or |>"));
        }
        for common in query.with.iter().flat_map(|with| &with.cte_tables) {
            let table = from::with_alias(planner.query(&common.query)?, &common.alias)?;
            planner.common.insert(fold(&plain(&common.alias.name)), table);
        }
        let order = match query.order_by.as_ref().map(|order| &order.kind) {
            Some(ast::OrderByKind::Expressions(terms)) => &terms[..],
            Some(ast::OrderByKind::All(_)) => return Err(unsupported("ORDER BY ALL")),
            None => &[],
        };
        let table = match &*query.body {
            SetExpr::Select(select) => planner.select(select, order)?,
            body => planner.sorted(Relation::new(planner.rows(body)?, ""), order)?,
        };
        let (limit, offset) = match &query.limit_clause {
            None => return Ok(table),
            Some(ast::LimitClause::OffsetCommaLimit { offset, limit }) => (Some(limit), Some(offset)),
            Some(ast::LimitClause::LimitOffset { limit_by, .. }) if !limit_by.is_empty() => {
                return Err(unsupported("LIMIT BY"));
            }
            Some(ast::LimitClause::LimitOffset { limit, offset, .. }) => {
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
        };
        let count =
            |rows: &ast::Expr| rows.to_string().parse::<usize>().map_err(|_| unsupported(format!("LIMIT {rows}")));
        table.slice(offset.map_or(Ok(0), count)?.min(table.rows()), limit.map_or(Ok(usize::MAX), count)?)
    }

    fn rows(&self, body: &SetExpr) -> Result<Table> {
        match body {
            SetExpr::Select(select) => self.select(select, &[]),
            SetExpr::Query(query) => self.query(query),
            SetExpr::SetOperation { op: SetOperator::Union, set_quantifier, left, right } => {
                let (left, mut right) = (self.rows(left)?, self.rows(right)?);
                if !matches!(
                    set_quantifier,
                    SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName
                ) {
                    right = from::renamed(right, &left.names())?;
                }
                let both = Table::stack(&[left, right])?;
                let keeps_all = matches!(set_quantifier, SetQuantifier::All | SetQuantifier::AllByName);
                if keeps_all { Ok(both) } else { Dedupe::default().apply(both, self.context) }
            }
            SetExpr::SetOperation { op, .. } => Err(unsupported(op)),
            other => Err(unsupported(other)),
        }
    }
}
