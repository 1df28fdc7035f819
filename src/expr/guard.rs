//! Division by zero, which fails only on the rows that a condition lets through.

use polars::prelude::*;

use super::exact::{self, has_label, labelled};

const NONZERO: &str = "nonzero";

/// The divisor, which fails where it is zero and `matters`.
pub fn nonzero(divisor: Expr, matters: Expr) -> Expr {
    let check = |columns: &mut [Column]| {
        let is_zero = columns[0].as_materialized_series().to_physical_repr().equal(0)?;
        polars_ensure!(!(&is_zero & columns[1].bool()?).any(), ComputeError: exact::BY_ZERO);
        let is_broadcast = columns[0].len() == 1 && columns[1].len() != 1;
        Ok(if is_broadcast { columns[0].new_from_index(0, columns[1].len()) } else { columns[0].clone() })
    };
    labelled(divisor.map_many(check, &[matters], |_, fields| Ok(fields[0].clone())), NONZERO)
}

/// Polars computes every branch for every row, so a zero divisor may fail only where `condition` holds.
pub fn guarded(branch: Expr, condition: &Expr) -> Expr {
    change_checks(branch, |divisor, matters| nonzero(divisor, matters.and(unchecked(condition.clone()))))
}

pub fn unchecked(expr: Expr) -> Expr {
    change_checks(expr, |divisor, _| divisor)
}

fn change_checks(expr: Expr, change: impl Fn(Expr, Expr) -> Expr) -> Expr {
    expr.map_expr(|node| match &node {
        Expr::AnonymousFunction { input, .. } if has_label(&node, NONZERO) => {
            change(input[0].clone(), input[1].clone())
        }
        _ => node,
    })
}
