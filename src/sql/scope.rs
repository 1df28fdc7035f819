//! What the names in a query stand for.

use std::ops::ControlFlow;

use sqlparser::ast::{self, VisitMut, VisitorMut};

use crate::names::{self, fold, quoted};
use crate::{Error, Result, Table};

/// An identifier's name. The parser leaves its doubled quotes.
pub fn plain(name: &ast::Ident) -> String {
    name.value.replace("\"\"", "\"")
}

/// A column, as a query knows it.
#[derive(Clone)]
pub struct Entry {
    pub table: String,
    pub name: String,
    /// Its name in the relation's table.
    pub column: String,
    /// `USING` has given its name to another column, so it goes by its table's name alone.
    pub is_shadowed: bool,
}

/// The rows of a `FROM`.
#[derive(Clone)]
pub struct Relation {
    pub table: Table,
    pub entries: Vec<Entry>,
}

impl Relation {
    pub fn new(table: Table, alias: &str) -> Self {
        let entry = |name: &str| Entry {
            table: alias.to_owned(),
            name: name.to_owned(),
            column: name.to_owned(),
            is_shadowed: false,
        };
        Self { entries: table.names().into_iter().map(entry).collect(), table }
    }

    /// A name with dots is a table and its column, or else a nested field.
    pub fn find(&self, parts: &[ast::Ident]) -> Result<&Entry> {
        let parts: Vec<_> = parts.iter().map(plain).collect();
        let is_table = |table: &str| parts.len() > 1 && fold(table) == fold(&parts[0]);
        let is_qualified = self.entries.iter().any(|entry| is_table(&entry.table));
        let name = parts[usize::from(is_qualified)..].join(".");
        let within: Vec<_> = self
            .entries
            .iter()
            .filter(|entry| if is_qualified { is_table(&entry.table) } else { !entry.is_shadowed })
            .collect();
        let alike: Vec<_> = within.iter().filter(|entry| fold(&entry.name) == fold(&name)).collect();
        match alike[..] {
            [] => Err(names::unknown(
                "column",
                &parts.join("."),
                &within.iter().map(|entry| entry.name.as_str()).collect::<Vec<_>>(),
            )),
            [entry] => Ok(entry),
            [first, ..] => {
                let exact = alike
                    .iter()
                    .find(|entry| entry.name == name)
                    .filter(|_| alike.iter().all(|entry| entry.table == first.table));
                exact.map(|entry| **entry).ok_or_else(|| {
                    Error::job(format!("{} could mean several columns", quoted(&name)))
                        .remedy(format!("put its table first, as in {}.{name}", first.table))
                })
            }
        }
    }
}

/// The parts of a column's name.
pub fn name_of(node: &ast::Expr) -> Option<&[ast::Ident]> {
    match node {
        ast::Expr::Identifier(name) => Some(std::slice::from_ref(name)),
        ast::Expr::CompoundIdentifier(parts) => Some(parts),
        _ => None,
    }
}

/// Replaces the outermost nodes for which `replace` has something, and leaves subqueries as they are.
pub fn rewrite(tree: &ast::Expr, replace: impl FnMut(&ast::Expr) -> Result<Option<ast::Expr>>) -> Result<ast::Expr> {
    let (mut tree, mut rewriter) = (tree.clone(), Rewriter { replace, depth_inside: 0, queries: 0 });
    tree.visit(&mut rewriter).break_value().map_or(Ok(tree), Err)
}

struct Rewriter<F> {
    replace: F,
    /// How deep the visit is inside a replacement, and inside subqueries.
    depth_inside: usize,
    queries: usize,
}

impl<F: FnMut(&ast::Expr) -> Result<Option<ast::Expr>>> VisitorMut for Rewriter<F> {
    type Break = Error;

    fn pre_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<Error> {
        self.queries += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<Error> {
        self.queries -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, node: &mut ast::Expr) -> ControlFlow<Error> {
        if self.depth_inside > 0 {
            self.depth_inside += 1;
        } else if self.queries == 0 {
            match (self.replace)(node) {
                Ok(Some(replacement)) => (*node, self.depth_inside) = (replacement, 1),
                Ok(None) => {}
                Err(error) => return ControlFlow::Break(error),
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &mut ast::Expr) -> ControlFlow<Error> {
        self.depth_inside = self.depth_inside.saturating_sub(1);
        ControlFlow::Continue(())
    }
}
