//! A query's tables and joins.

use polars::prelude::*;
use sqlparser::ast::{self, BinaryOperator, JoinConstraint, JoinOperator, TableFactor};

use super::scope::{Entry, Relation, name_of, plain, rewrite};
use super::{Planner, table_name, unsupported};
use crate::expr::identifier;
use crate::names::{as_strs, counted, fold, mentions};
use crate::step::{Derive, How, Join, Key};
use crate::table::{Order, ROW, TEMPORARY, column};
use crate::{Error, Result, Table};

/// Without an equality to join on, every two rows are compared.
const MAX_PAIRS: usize = 200_000_000;

/// With new names for its columns, in order.
pub fn renamed(table: Table, names: &[&str]) -> Result<Table> {
    if names.len() != table.names().len() {
        let problem = format!("{} meet {}", counted(names.len(), "column"), table.names().len());
        return Err(Error::job(problem).remedy("give both sides of a UNION, or a table and its alias, as many columns"));
    }
    let pairs: Vec<_> =
        table.names().into_iter().zip(names).map(|(old, &new)| (old.to_owned(), new.to_owned())).collect();
    table.project(&pairs)
}

pub fn with_alias(table: Table, alias: &ast::TableAlias) -> Result<Table> {
    let names: Vec<_> = alias.columns.iter().map(|column| plain(&column.name)).collect();
    if names.is_empty() { Ok(table) } else { renamed(table, &as_strs(&names)) }
}

/// The conditions that must all hold.
pub fn conjuncts(condition: &ast::Expr) -> Vec<&ast::Expr> {
    match condition {
        ast::Expr::BinaryOp { left, op: BinaryOperator::And, right } => [conjuncts(left), conjuncts(right)].concat(),
        ast::Expr::Nested(inner) => conjuncts(inner),
        other => vec![other],
    }
}

impl Planner<'_> {
    /// Tables apart by commas are joined on the equalities of `WHERE`.
    pub(super) fn from(&self, tables: &[ast::TableWithJoins], selection: Option<&ast::Expr>) -> Result<Relation> {
        let Some((first, others)) = tables.split_first() else {
            return Ok(Relation::new(Table::from_frame(self.context.store, df!(ROW => [0])?)?, ""));
        };
        others.iter().try_fold(self.joined(first)?, |left, right| {
            let mut sides = Sides::new(left, self.joined(right)?)?;
            let keys = selection.into_iter().flat_map(conjuncts).filter_map(|condition| sides.key(condition)).collect();
            sides.join(self, keys, Vec::new(), How::Inner)?;
            Ok(sides.both)
        })
    }

    /// Without the columns that the query never names. The first stays, so that there is one.
    fn named_part(&self, relation: &Relation) -> Table {
        let Some(wording) = &self.wording else { return relation.table.clone() };
        let unnamed = relation.entries.iter().skip(1).filter(|entry| !mentions(wording, &entry.name));
        relation.table.clone().without(&unnamed.map(|entry| entry.column.as_str()).collect::<Vec<_>>())
    }

    fn factor(&self, factor: &TableFactor) -> Result<Relation> {
        let (table, name, alias) = match factor {
            TableFactor::Table { name, alias, args: None, sample: None, .. } => {
                let name = table_name(name);
                let table = self.common.get(&fold(&name)).map_or_else(|| self.context.table(&name), Ok)?.clone();
                (table, name.rsplit('.').next().unwrap_or_default().to_owned(), alias)
            }
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                (self.query(subquery)?, String::new(), alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => return self.joined(table_with_joins),
            other => return Err(unsupported(other)),
        };
        Ok(match alias {
            Some(alias) => Relation::new(with_alias(table, alias)?, &plain(&alias.name)),
            None => Relation::new(table, &name),
        })
    }

    fn joined(&self, tables: &ast::TableWithJoins) -> Result<Relation> {
        tables.joins.iter().try_fold(self.factor(&tables.relation)?, |left, join| {
            use JoinOperator::*;
            let (how, constraint) = match &join.join_operator {
                Join(on) | Inner(on) | CrossJoin(on) => (How::Inner, on),
                Left(on) | LeftOuter(on) => (How::Left, on),
                Right(on) | RightOuter(on) => (How::Right, on),
                FullOuter(on) => (How::Full, on),
                _ => return Err(unsupported(join)),
            };
            let mut sides = Sides::new(left, self.factor(&join.relation)?)?;
            match constraint {
                JoinConstraint::Natural => return Err(unsupported("NATURAL JOIN")),
                JoinConstraint::UsingAlias(..) => return Err(unsupported(join)),
                JoinConstraint::None => sides.join(self, Vec::new(), Vec::new(), how)?,
                JoinConstraint::Using(names) => sides.join_using(self, names, how)?,
                JoinConstraint::On(condition) => {
                    let (mut keys, mut others) = (Vec::new(), Vec::new());
                    for condition in conjuncts(condition) {
                        match sides.key(condition) {
                            Some(key) => keys.push(key),
                            None => others.push(super::select::resolve(condition, &sides.both, &[])?),
                        }
                    }
                    sides.join(self, keys, others, how)?;
                }
            }
            Ok(sides.both)
        })
    }
}

/// Two relations whose columns have different names. Until they are joined, `both` has the left's table.
struct Sides {
    left: Relation,
    right: Relation,
    both: Relation,
}

impl Sides {
    fn new(left: Relation, mut right: Relation) -> Result<Self> {
        let mut names = Vec::new();
        for entry in &mut right.entries {
            let old = entry.column.clone();
            while left.entries.iter().any(|ours| fold(&ours.column) == fold(&entry.column)) {
                entry.column = format!("{}.{}", entry.table, entry.column);
            }
            names.push((old, entry.column.clone()));
        }
        names.retain(|(old, _)| right.table.schema().contains(old));
        right.table = right.table.project(&names)?;
        let both = Relation { table: left.table.clone(), entries: [&left.entries[..], &right.entries].concat() };
        Ok(Self { left, right, both })
    }

    /// The two sides of an equality between something of the left and something of the right.
    fn key(&self, condition: &ast::Expr) -> Option<[ast::Expr; 2]> {
        let ast::Expr::BinaryOp { left, op: BinaryOperator::Eq, right } = condition else { return None };
        let on_side = |tree: &ast::Expr, side: &Relation| {
            let mut is_on_side = None;
            let resolved = rewrite(tree, |node| {
                let Some(entry) = name_of(node).map(|name| self.both.find(name)).transpose()? else { return Ok(None) };
                *is_on_side.get_or_insert(true) &= side.entries.iter().any(|ours| ours.column == entry.column);
                Ok(Some(identifier(&entry.column)))
            });
            resolved.ok().filter(|_| is_on_side == Some(true))
        };
        [(left, right), (right, left)]
            .into_iter()
            .find_map(|(ours, theirs)| Some([on_side(ours, &self.left)?, on_side(theirs, &self.right)?]))
    }

    fn join_using(&mut self, planner: &Planner, names: &[ast::ObjectName], how: How) -> Result<()> {
        let find = |name: &ast::ObjectName| {
            let name = [ast::Ident::new(table_name(name))];
            Ok([self.left.find(&name)?.clone(), self.right.find(&name)?.clone()])
        };
        let pairs = names.iter().map(find).collect::<Result<Vec<_>>>()?;
        self.join(
            planner,
            pairs.iter().map(|pair| pair.each_ref().map(|entry| identifier(&entry.column))).collect(),
            Vec::new(),
            how,
        )?;
        for (at, [ours, theirs]) in pairs.into_iter().enumerate() {
            let is_theirs = |entry: &&mut Entry| [&ours.column, &theirs.column].contains(&&entry.column);
            self.both.entries.iter_mut().filter(is_theirs).for_each(|entry| entry.is_shadowed = true);
            let (column, [a, b]) = (
                format!("{} or {}", ours.column, theirs.column),
                [&ours.column, &theirs.column].map(|name| identifier(name)),
            );
            let either = if how.keeps_right() { format!("coalesce({a}, {b})") } else { a.to_string() };
            self.both.table = Derive::column(self.both.table.clone(), &column, &either)?;
            self.both.entries.insert(at, Entry { table: String::new(), column, ..ours });
        }
        Ok(())
    }

    /// Rows pair up where the `keys` are equal and the other conditions hold.
    fn join(&mut self, planner: &Planner, keys: Vec<[ast::Expr; 2]>, others: Vec<ast::Expr>, how: How) -> Result<()> {
        let mut tables = [planner.named_part(&self.left), planner.named_part(&self.right)];
        if keys.is_empty() && tables[0].rows().saturating_mul(tables[1].rows()) > MAX_PAIRS {
            return Err(Error::data(format!("a join would compare more than {MAX_PAIRS} pairs of rows"))
                .remedy("join on columns that are equal, or filter the tables first"));
        }
        let keys = keys.iter().map(|key| key.each_ref().map(ToString::to_string));
        let keys: Vec<_> = if keys.len() == 0 { vec![["0", "0"].map(str::to_owned)] } else { keys.collect() };
        let numbers = ["left row", "right row"].map(|name| format!("{TEMPORARY}{name}"));
        let mut pairs = Vec::new();
        for (at, key) in keys.into_iter().enumerate() {
            let name = format!("{TEMPORARY}key {at}");
            for (table, sql) in tables.iter_mut().zip(key) {
                *table = Derive::column(table.clone(), &name, &sql)?;
            }
            pairs.push((name.clone(), name));
        }
        let is_plain = others.is_empty();
        for (table, number) in tables.iter_mut().zip(&numbers).filter(|_| !is_plain) {
            *table = table.with_row_numbers(number)?;
        }
        let join = Join {
            table: String::new(),
            key: Key(pairs),
            how: Some(if is_plain { how } else { How::Inner }),
            many: true,
        };
        let joined = join.with(tables[0].clone(), &tables[1], planner.context)?;
        let mut joined = others.iter().try_fold(joined, |table, condition| planner.filter(table, condition))?;
        for (side, is_kept) in [how.keeps_left(), how.keeps_right()].into_iter().enumerate().filter(|_| !is_plain) {
            if is_kept {
                let mut is_alone = vec![true; tables[side].rows()];
                let paired = joined.evaluate(vec![column(&numbers[side])])?;
                paired.columns()[0].idx()?.iter().flatten().for_each(|row| is_alone[row as usize] = false);
                joined = Table::stack(&[joined, tables[side].clone().keep(&is_alone)?])?;
                let order = Order::new(&joined, &numbers[..1], false)?;
                joined = joined.sorted(&order)?;
            }
        }
        self.both.table = joined.without_temporary();
        Ok(())
    }
}
