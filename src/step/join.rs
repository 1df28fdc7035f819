use schemars::JsonSchema;
use serde::Deserialize;

use super::pairing::free_names;
use super::partners::Pairing;
use super::{How, Key, Reach, Step, ensure_some};
use crate::names::{counted, mentions, quoted};
use crate::table::{ROW, column};
use crate::{Context, Error, Result, Table};

/// Adds the columns of another table's row with the same key. Null keys never match.
///
/// Keeps this table's order; the other's rows without a partner come last.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Join {
    /// The other table.
    pub table: String,
    pub key: Key,
    /// By default `left`.
    #[serde(default)]
    pub how: Option<How>,
    /// Allows a row to meet several rows, and so to be repeated.
    #[serde(default)]
    pub many: bool,
}

impl Step for Join {
    fn name(&self) -> &str {
        "join"
    }

    fn reach(&self) -> Reach {
        Reach::row_if(!matches!(self.how, Some(How::Right | How::Full)))
    }

    fn tables(&self) -> Vec<&str> {
        vec![&self.table]
    }

    fn check(&self) -> Result<()> {
        ensure_some(&self.key.0, "key")
    }

    fn passes(&self, heading: &str) -> bool {
        !self.key.0.iter().any(|(ours, _)| mentions(ours, heading))
    }

    fn apply(&self, left: Table, context: &Context) -> Result<Table> {
        self.with(left, context.table(&self.table)?, context)
    }
}

impl Join {
    pub(crate) fn with(&self, left: Table, right: &Table, context: &Context) -> Result<Table> {
        let how = self.how.unwrap_or(How::Left);
        let names = self.key.resolve(&left, right, &self.table)?;
        let keys = names.iter().map(|(ours, theirs)| left.meet(ours, right, theirs));
        let (our_keys, their_keys): (Vec<_>, Vec<_>) = keys.collect::<Result<_>>()?;
        let only_sifts = matches!(how, How::Semi | How::Anti);
        let is_other = |name: &&str| !only_sifts && names.iter().all(|(_, key)| key != name);
        let others = free_names(&left.names(), &right.names().into_iter().filter(is_other).collect::<Vec<_>>());
        let pairing = Pairing { how, many: self.many, our_keys, their_keys, columns: right.with_spellings(&others) };

        // Only the right one's rows are ever held, in as many parts as that takes, so the left may be of any size.
        let (rows_in, count) = (left.rows(), right.parts_needed());
        let keyed = match count {
            1 => left.clone(),
            _ => left.with_row_numbers(ROW)?.narrowed_for(pairing.our_keys.iter().chain([&column(ROW)])),
        };
        let lefts = keyed.parted_by(&pairing.our_keys, count)?;
        let rights = right.with_row_numbers(ROW)?.parted_by(&pairing.their_keys, count)?;
        let parts = lefts.into_iter().zip(rights).map(|(left, right)| pairing.of(&left, right, context));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        if let Some(rows) = parts.iter().filter_map(|part| part.repeat).min() {
            return Err(self.repeated(right, &names, rows)?);
        }
        let alone: usize = parts.iter().map(|part| part.alone).sum();
        let (joined, rest): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.joined, part.rest)).unzip();
        let added = || pairing.columns.iter().map(|(_, new)| new.as_str()).chain([ROW]);
        let mut joined = match count {
            1 => Table::chained(joined)?,
            _ => left.with_parts(joined.into_iter().map(|part| part.narrowed(added())).collect())?,
        };
        if only_sifts {
            return Ok(joined);
        } else if alone > 0 {
            context.note(format!("{} had no partner in {}", counted(alone, "row"), quoted(&self.table)));
        }
        joined.traits.extend(right.traits.renamed(&others));
        let rest = Table::reunite(rest)?;
        if rest.rows() > 0 {
            let keys = names.iter().map(|(ours, theirs)| (theirs.clone(), ours.clone()));
            joined = Table::stack(&[joined, rest.project(&keys.chain(others).collect::<Vec<_>>())?])?;
        }
        context.count_added(joined.rows() + if how.keeps_left() { 0 } else { alone } - rows_in);
        Ok(joined)
    }

    fn repeated(&self, right: &Table, names: &[(String, String)], [first, last]: [usize; 2]) -> Result<Error> {
        let values = right.row(first)?;
        let key = names
            .iter()
            .map(|(_, name)| Ok(quoted(Table::written(&values, name)?.get(0).unwrap_or_default())))
            .collect::<Result<Vec<_>>>()?;
        let (table, key, first, last) =
            (quoted(&self.table), key.join(", "), right.place_of(first)?, right.place_of(last)?);
        Ok(Error::data(format!("rows would multiply: {table} has the key {key} at {first} and again at {last}"))
            .remedy(format!("add `dedupe` to {table}, or set `many: true` to get a row for each partner"))
            .about("key"))
    }
}
