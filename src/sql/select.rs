//! One `SELECT`, clause by clause.

use indexmap::IndexMap;
use polars::prelude::*;
use sqlparser::ast::{self, Distinct, GroupByExpr, OrderByExpr, SelectItem, WindowType};

use super::scope::{Relation, name_of, plain, rewrite};
use super::{Planner, table_name, unsupported};
use crate::expr::{self, identifier};
use crate::names::{fold, from_headings, quoted};
use crate::step::{Aggregate, Dedupe, Derive, Filter};
use crate::{Error, Result, Step, Table};

const AGGREGATES: &str = "count sum avg min max median first last stddev stddev_samp stdev stdev_samp variance var var_samp \
    array_agg string_agg listagg quantile_cont quantile_disc corr covar covar_pop covar_samp bool_and bool_or any_value mode";

/// A column of the result, with its name.
type Output = (String, ast::Expr);

/// With each name as its column's, or else as the output that has it.
pub fn resolve(tree: &ast::Expr, relation: &Relation, outputs: &[Output]) -> Result<ast::Expr> {
    rewrite(tree, |node| {
        let Some(name) = name_of(node) else { return Ok(None) };
        let found = relation.find(name).map(|entry| identifier(&entry.column));
        found.or_else(|error| output_named(node, outputs).map(nested).ok_or(error)).map(Some)
    })
}

fn output_named(node: &ast::Expr, outputs: &[Output]) -> Option<ast::Expr> {
    let [name] = name_of(node)? else { return None };
    outputs.iter().find(|(ours, _)| fold(ours) == fold(&plain(name))).map(|(_, tree)| tree.clone())
}

/// The output that a number stands for.
fn output_at(node: &ast::Expr, outputs: &[Output]) -> Result<Option<ast::Expr>> {
    let Ok(nth) = node.to_string().parse::<usize>() else { return Ok(None) };
    let output = outputs.get(nth.wrapping_sub(1)).map(|(_, tree)| Some(tree.clone()));
    output.ok_or_else(|| Error::job(format!("the query has no column {nth}")).remedy("count its columns from 1"))
}

fn nested(tree: ast::Expr) -> ast::Expr {
    if name_of(&tree).is_some() { tree } else { ast::Expr::Nested(Box::new(tree)) }
}

pub fn is_aggregate(node: &ast::Expr) -> bool {
    let is_one = |name: &str| AGGREGATES.split_whitespace().any(|ours| ours.eq_ignore_ascii_case(name));
    matches!(node, ast::Expr::Function(call) if call.over.is_none() && is_one(&call.name.to_string()))
}

/// Whether it has no `*`.
pub fn names_all(select: &ast::Select) -> bool {
    let is_star = |item| matches!(item, &SelectItem::Wildcard(_) | &SelectItem::QualifiedWildcard(..));
    !select.projection.is_empty() && !select.projection.iter().any(is_star)
}

fn has_aggregate(tree: &ast::Expr) -> bool {
    rewrite(tree, |node| if is_aggregate(node) { Err(unsupported(node)) } else { Ok(None) }).is_err()
}

fn outputs(select: &ast::Select, relation: &Relation) -> Result<Vec<Output>> {
    let mut outputs = Vec::new();
    for item in &select.projection {
        let (table, options) = match item {
            SelectItem::UnnamedExpr(tree) | SelectItem::ExprWithAlias { expr: tree, .. } => {
                let name = match (item, name_of(tree).and_then(|name| relation.find(name).ok())) {
                    (SelectItem::ExprWithAlias { alias, .. }, _) => plain(alias),
                    (_, Some(entry)) => entry.name.clone(),
                    _ => tree.to_string(),
                };
                outputs.push((name, resolve(&with_named_windows(tree, select)?, relation, &outputs)?));
                continue;
            }
            SelectItem::Wildcard(options) => (None, options),
            SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                (Some(fold(&table_name(table))), options)
            }
            other => return Err(unsupported(other)),
        };
        let left_out: Vec<_> = match (&options.opt_exclude, &options.opt_except) {
            _ if options.opt_ilike.is_some() || options.opt_rename.is_some() || options.opt_replace.is_some() => {
                return Err(unsupported(item));
            }
            (Some(ast::ExcludeSelectItem::Single(name)), _) => vec![table_name(name)],
            (Some(ast::ExcludeSelectItem::Multiple(names)), _) => names.iter().map(table_name).collect(),
            (_, Some(names)) => {
                std::iter::once(&names.first_element).chain(&names.additional_elements).map(plain).collect()
            }
            (None, None) => Vec::new(),
        };
        let entries = relation
            .entries
            .iter()
            .filter(|entry| table.as_ref().map_or(!entry.is_shadowed, |table| *table == fold(&entry.table)));
        let names: Vec<_> = entries.clone().map(|entry| entry.name.as_str()).collect();
        if let Some(name) = left_out.iter().find(|name| names.iter().all(|ours| fold(ours) != fold(name))) {
            return Err(crate::names::unknown("column", name, &names));
        } else if names.is_empty() {
            return Err(Error::job(format!("{item} names no columns")).remedy("name a table of FROM"));
        }
        let kept = entries.filter(|entry| left_out.iter().all(|name| fold(name) != fold(&entry.name)));
        outputs.extend(kept.map(|entry| (entry.name.clone(), identifier(&entry.column))));
    }
    Ok(outputs)
}

/// With each `OVER w` spelled out.
fn with_named_windows(tree: &ast::Expr, select: &ast::Select) -> Result<ast::Expr> {
    rewrite(tree, |node| {
        let ast::Expr::Function(call @ ast::Function { over: Some(WindowType::NamedWindow(name)), .. }) = node else {
            return Ok(None);
        };
        let spec = select.named_window.iter().find_map(|window| match window {
            ast::NamedWindowDefinition(ours, ast::NamedWindowExpr::WindowSpec(spec))
                if fold(&ours.value) == fold(&name.value) =>
            {
                Some(spec)
            }
            _ => None,
        });
        let spec =
            spec.ok_or_else(|| Error::job(format!("there is no window {name}")).remedy("define it with WINDOW"))?;
        Ok(Some(ast::Expr::Function(ast::Function {
            over: Some(WindowType::WindowSpec(spec.clone())),
            ..call.clone()
        })))
    })
}

impl Planner<'_> {
    pub(super) fn select(&self, select: &ast::Select, order: &[OrderByExpr]) -> Result<Table> {
        let has_more = !select.lateral_views.is_empty() || !select.sort_by.is_empty() || !select.connect_by.is_empty();
        if has_more
            || select.top.is_some()
            || select.into.is_some()
            || select.prewhere.is_some()
            || matches!(select.distinct, Some(Distinct::On(_)))
        {
            return Err(unsupported(select));
        }
        let wording = order.iter().fold(select.to_string(), |wording, term| format!("{wording} {term}"));
        let planner = Planner { wording: names_all(select).then_some(wording), ..self.clone() };
        let relation = planner.from(&select.from, select.selection.as_ref())?;
        let mut outputs = outputs(select, &relation)?;
        if outputs.is_empty() {
            return Err(Error::job("the query selects no column").remedy("name at least one"));
        }
        let resolved = |tree: &ast::Expr| resolve(&with_named_windows(tree, select)?, &relation, &outputs);
        let mut table = relation.table.clone();
        if let Some(condition) = select.selection.as_ref().map(resolved).transpose()? {
            if has_aggregate(&condition) {
                return Err(Error::job("WHERE comes before any aggregate").remedy("use HAVING, or a subquery"));
            }
            table = self.filter(table, &condition)?;
        }
        let keys: Vec<_> = match &select.group_by {
            GroupByExpr::All(more) | GroupByExpr::Expressions(_, more) if !more.is_empty() => {
                return Err(unsupported(&select.group_by));
            }
            GroupByExpr::All(_) => {
                outputs.iter().map(|(_, tree)| tree.clone()).filter(|tree| !has_aggregate(tree)).collect()
            }
            GroupByExpr::Expressions(keys, _) => {
                Error::all(keys.iter().map(|key| output_at(key, &outputs)?.map_or_else(|| resolved(key), Ok)))?
            }
        };
        let mut having = select.having.as_ref().map(resolved).transpose()?;
        let mut qualify = select.qualify.as_ref().map(resolved).transpose()?;
        let mut order = order.to_vec();
        for OrderByExpr { expr: key, .. } in &mut order {
            *key =
                output_at(key, &outputs)?.or_else(|| output_named(key, &outputs)).map_or_else(|| resolved(key), Ok)?;
        }

        let later = outputs.iter_mut().map(|(_, tree)| tree).chain(having.iter_mut()).chain(qualify.iter_mut());
        let mut later: Vec<_> = later.chain(order.iter_mut().map(|term| &mut term.expr)).collect();
        if !keys.is_empty() || select.having.is_some() || later.iter().any(|tree| has_aggregate(tree)) {
            table = self.grouped(table, keys, &mut later)?;
        }
        if let Some(condition) = &having {
            table = self.filter(table, condition)?;
        }
        // Windows see every row, so all are computed before QUALIFY takes any away.
        let later = outputs
            .iter_mut()
            .map(|(_, tree)| tree)
            .chain(qualify.iter_mut())
            .chain(order.iter_mut().map(|term| &mut term.expr));
        let mut columns = Vec::new();
        for tree in later {
            let name;
            (table, name) = self.column_for(table, tree)?;
            *tree = identifier(&name);
            columns.push(name);
        }
        if let Some(condition) = &qualify {
            table = self.filter(table, condition)?;
        }
        let names = from_headings(outputs.iter().map(|(name, _)| name.as_str()));
        let table = self.in_order(table, &order)?.project(&columns.into_iter().zip(names).collect::<Vec<_>>())?;
        if select.distinct == Some(Distinct::Distinct) {
            Dedupe::default().apply(table, self.context)
        } else {
            Ok(table)
        }
    }

    /// For rows that are no `SELECT`'s own, such as a union's.
    pub(super) fn sorted(&self, relation: Relation, order: &[OrderByExpr]) -> Result<Table> {
        let outputs: Vec<_> =
            relation.entries.iter().map(|entry| (entry.name.clone(), identifier(&entry.column))).collect();
        let mut order = order.to_vec();
        for OrderByExpr { expr: key, .. } in &mut order {
            *key = output_at(key, &outputs)?.map_or_else(|| resolve(key, &relation, &[]), Ok)?;
        }
        self.in_order(relation.table, &order)
    }

    fn in_order(&self, table: Table, order: &[OrderByExpr]) -> Result<Table> {
        let order = expr::order(order, &table)?;
        table.sorted(&order)
    }

    /// One row for each group. The `later` expressions come to use its columns.
    fn grouped(&self, mut table: Table, keys: Vec<ast::Expr>, later: &mut [&mut ast::Expr]) -> Result<Table> {
        let (mut by, mut values) = (Vec::new(), IndexMap::new());
        for mut key in keys {
            while let ast::Expr::Nested(inner) = key {
                key = *inner;
            }
            let name;
            (table, name) = self.column_for(table, &key)?;
            by.push((key, name));
        }
        for tree in later {
            **tree = rewrite(tree, |node| match by.iter().find(|(key, _)| is_same(key, node)) {
                Some((_, name)) => Ok(Some(identifier(name))),
                None if is_aggregate(node) => {
                    let (name, (widened, sql)) = (node.to_string(), self.with_subqueries(table.clone(), node)?);
                    table = widened;
                    values.insert(name.clone(), sql);
                    Ok(Some(identifier(&name)))
                }
                None => match name_of(node) {
                    Some(name) => Err(Error::job(format!(
                        "{} has a value for each row, not for each group",
                        quoted(&plain(&name[0]))
                    ))
                    .remedy("add it to GROUP BY, or put it in sum(), min(), first() or the like")),
                    None => Ok(None),
                },
            })?;
        }
        Aggregate { by: by.into_iter().map(|(_, name)| name).collect(), values }.apply(table, self.context)
    }

    /// The table with a column that holds an expression's values, and its name.
    fn column_for(&self, table: Table, tree: &ast::Expr) -> Result<(Table, String)> {
        if let Some([name]) = name_of(tree) {
            let name = table.column(&plain(name))?.to_owned();
            return Ok((table, name));
        }
        let (name, (table, sql)) = (format!("({tree})"), self.with_subqueries(table, tree)?);
        Ok((Derive::column(table, &name, &sql)?, name))
    }

    pub(super) fn filter(&self, table: Table, condition: &ast::Expr) -> Result<Table> {
        let (table, sql) = self.with_subqueries(table, condition)?;
        Filter { conditions: vec![sql] }.apply(table, self.context)
    }

    /// The table with a column for each subquery of an expression, and the SQL that uses those.
    fn with_subqueries(&self, mut table: Table, tree: &ast::Expr) -> Result<(Table, String)> {
        let only_column = |query: &ast::Query| {
            let rows =
                self.query(query).map_err(|error| error.within("in a subquery, which sees only its own tables"))?;
            match rows.names()[..] {
                [name] => Ok((name.to_owned(), rows.clone())),
                _ => Err(Error::job(format!("the subquery {} has several columns", quoted(&query.to_string())))
                    .remedy("select one")),
            }
        };
        let sql = rewrite(tree, |node| {
            let values = match node {
                ast::Expr::Subquery(query) => {
                    let (name, rows) = only_column(query)?;
                    if rows.rows() > 1 {
                        return Err(Error::data(format!(
                            "the subquery {} has several rows",
                            quoted(&query.to_string())
                        ))
                        .remedy("use IN, or an aggregate"));
                    }
                    rows.collect()?.column(&name)?.extend_constant(AnyValue::Null, 1)?.new_from_index(0, table.rows())
                }
                ast::Expr::In { expr: value, target: ast::InTarget::Subquery(subquery), negated, .. } => {
                    let ((theirs, rows), (with_value, ours)) =
                        (only_column(subquery)?, self.column_for(table.clone(), value)?);
                    // As SQL has it, a null among the rows might be any value.
                    let if_absent = (rows.null_count(&theirs)? == 0).then_some(false);
                    let found = with_value.found_in(&ours, &rows, &theirs)?;
                    let found = found
                        .iter()
                        .map(|found| if rows.rows() == 0 { Some(false) } else { found?.then_some(true).or(if_absent) });
                    found.map(|found| Some(found? != *negated)).collect::<BooleanChunked>().into_column()
                }
                ast::Expr::Exists { .. } | ast::Expr::AnyOp { .. } | ast::Expr::AllOp { .. } => {
                    return Err(unsupported(node).remedy("use IN, or a join"));
                }
                _ => return Ok(None),
            };
            let name = node.to_string();
            table = table.clone().with_whole_column(values.with_name(name.as_str().into()))?;
            Ok(Some(identifier(&name)))
        })?;
        Ok((table, sql.to_string()))
    }
}

/// But for the letter case of a function's name.
fn is_same(a: &ast::Expr, b: &ast::Expr) -> bool {
    match (a, b) {
        (ast::Expr::Function(a), ast::Expr::Function(b)) => {
            a.name.to_string().eq_ignore_ascii_case(&b.name.to_string()) && a.args == b.args && a.over == b.over
        }
        _ => a == b,
    }
}
