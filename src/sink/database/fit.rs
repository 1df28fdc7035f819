//! Gives each column the type of its place in the database, and stops at a value that would change there.

use polars::prelude::*;

use super::load::{Load, check_key};
use super::slot::{Slot, is_double, is_foreign};
use crate::database::{Cells, Kind, Server};
use crate::names::{find, quoted, unknown};
use crate::table::{RESPELLED, column};
use crate::value::{Conversion, decimal_type, nanos_per_tick, scale_of, type_name};
use crate::{BadValues, ColumnType, Error, Result, Table};

/// A column of a database.
#[derive(Debug, Clone)]
pub(super) struct Field {
    pub name: String,
    /// Its type, as the server writes it.
    pub declared: String,
    pub is_required: bool,
    /// The server works its values out from other columns.
    pub is_computed: bool,
    /// How a value that arrives as text gets this type, where the server needs to be told.
    pub cast: String,
}

impl Field {
    pub fn new(name: &str, declared: &str, is_required: bool) -> Self {
        Self {
            name: name.to_owned(),
            declared: declared.to_owned(),
            is_required,
            is_computed: false,
            cast: String::new(),
        }
    }
}

/// A load's rows, ready to send.
pub(super) struct Fitted {
    /// With the load's own names.
    pub table: Table,
    /// For each of its columns.
    pub fields: Vec<Field>,
    pub slots: Vec<Slot>,
    /// The load's columns that are left out, since the server computes them.
    pub computed: Vec<String>,
}

impl Fitted {
    /// `slot` tells what a field holds, given the kind that is to go into it.
    pub fn new(load: &Load, server: Server, all: &[Field], slot: impl Fn(&Field, Kind) -> Slot) -> Result<Self> {
        let (mut fields, mut slots, mut kept, mut computed) = (Vec::<Field>::new(), Vec::new(), Vec::new(), Vec::new());
        let names: Vec<_> = all.iter().map(|field| field.name.as_str()).collect();
        for (name, kind) in load.kinds() {
            let found = find(&names, name)?.filter(|found| fields.iter().all(|taken| taken.name != *found));
            let field = all.iter().find(|field| Some(field.name.as_str()) == found).ok_or_else(|| {
                let hint = unknown("column", name, &names).to_string();
                let hint = hint.rsplit_once("help: ").unwrap_or_default().1;
                Error::data(format!("the table {} has no column {}", quoted(&load.name), quoted(name)))
                    .remedy(format!("add it there, or `drop` or `rename` it in a step ({hint})"))
            })?;
            if field.is_computed && !load.key.iter().any(|key| key == name) {
                computed.push(name.to_owned());
                continue;
            }
            kept.push(name);
            slots.push(slot(field, kind));
            fields.push(field.clone());
        }
        let columns = kept.iter().copied().zip(&fields).zip(&slots);
        let columns: Vec<_> = columns.map(|((name, field), slot)| Fitting { load, name, field, slot }).collect();
        let stop =
            |bad: Vec<Result<BadValues>>| BadValues::stop(&bad.into_iter().collect::<Result<Vec<_>>>()?, &load.table);

        let converted = columns.iter().map(Fitting::converted).collect::<Result<Vec<_>>>()?;
        let (converted, bad): (Vec<_>, Vec<_>) = converted.into_iter().map(|(expr, bad)| (expr, Ok(bad))).unzip();
        stop(bad)?;
        let has_new_key = columns
            .iter()
            .zip(&converted)
            .any(|(ours, expr)| expr.is_some() && load.key.iter().any(|key| key == ours.name));
        let table = load.table.with_columns(converted.into_iter().flatten().collect())?;
        stop(columns.iter().map(|ours| ours.too_fine(&table)).collect())?;
        let exact = columns.iter().map(|ours| ours.exactly_typed(&table)).collect::<Result<Vec<_>>>()?;
        let table = table.with_columns(exact.into_iter().flatten().collect())?;
        stop(columns.iter().flat_map(|ours| [ours.misfits(&table, server), ours.gaps(&table)]).collect())?;
        if has_new_key {
            check_key(&table, &load.key)?;
        }
        Ok(Self { table: if computed.is_empty() { table } else { table.select(&kept)? }, fields, slots, computed })
    }

    /// The field of one of the load's columns.
    pub fn field(&self, name: &str) -> &Field {
        &self.fields[self.table.names().iter().position(|ours| *ours == name).unwrap_or(0)]
    }

    pub fn names(&self) -> Vec<&str> {
        self.fields.iter().map(|field| field.name.as_str()).collect()
    }
}

struct Fitting<'a> {
    load: &'a Load,
    name: &'a str,
    field: &'a Field,
    slot: &'a Slot,
}

impl Fitting<'_> {
    fn bad(&self, row: Option<usize>) -> BadValues {
        let remedy = match self.slot.kind() {
            Kind::Datetime | Kind::Instant => {
                "correct it, cut it with date_trunc in a `derive` step, or `cast` the column to text"
            }
            Kind::Decimal | Kind::Float => "correct it, ROUND it in a `derive` step, or change the column's type",
            _ => "correct it, or change the column's type",
        };
        BadValues {
            column: self.name.to_owned(),
            rows: Vec::from_iter(row),
            problem: format!("does not fit {} in {}", self.field.declared, quoted(&self.load.name)),
            remedy: remedy.to_owned(),
        }
    }

    /// The first row that `look` finds in any batch.
    fn first(&self, table: &Table, look: impl Fn(&DataFrame) -> Result<Option<usize>> + Sync) -> Result<BadValues> {
        let found = table.survey_of(self.name, |frame, first| Ok(look(frame)?.map(|row| first + row)))?;
        Ok(self.bad(found.into_iter().flatten().next()))
    }

    /// The column as the slot's kind, if it has another, and the first value that cannot be so.
    fn converted(&self) -> Result<(Option<Expr>, BadValues)> {
        use Kind::*;
        let (table, name) = (&self.load.table, self.name);
        let (own, wanted) = (Kind::of(table.dtype(name)?), self.slot.kind());
        let first_written = |is_bad: &(dyn Fn(&str) -> bool + Sync)| {
            self.first(table, |frame| Ok(Table::written(frame, name)?.iter().position(|text| text.is_some_and(is_bad))))
        };
        let target = match (own, wanted) {
            _ if own == wanted => return Ok((None, self.bad(None))),
            (Date | Datetime | Instant, Datetime | Instant) => return Ok((None, self.bad(None))),
            (_, Text) if self.load.native(name, RESPELLED).is_some() => {
                let problem = format!(
                    "{} was read as {}, and so would be spelled anew in the {} of {}",
                    quoted(name),
                    type_name(&own.dtype()),
                    self.field.declared,
                    quoted(&self.load.name)
                );
                return Err(Error::data(problem).remedy(format!(
                    "keep it as written with `types: {{{name}: text}}` in `read`, or `cast` it to text for the ISO form"
                )));
            }
            (_, Text) => return Ok((Some(table.as_written(name)), self.bad(None))),
            (_, Bytes) => return Ok((Some(as_bytes(table.as_written(name))), self.bad(None))),
            (Boolean, Integer | Decimal | Float) | (Integer, Decimal) => {
                return Ok((Some(column(name).cast(DataType::Int64).cast(wanted.dtype())), self.bad(None)));
            }
            (Text | Datetime | Instant, Date) => ColumnType::Date,
            (Text, Datetime | Instant) => ColumnType::Datetime,
            (Text | Integer | Decimal | Float, Boolean) => ColumnType::Boolean,
            (Text | Decimal | Float, Integer) => ColumnType::Integer,
            (Text | Float, Decimal) => ColumnType::Decimal,
            (Text | Integer | Decimal, Float) => ColumnType::Float,
            _ => return Ok((Some(lit(NULL).cast(wanted.dtype()).alias(name)), first_written(&|_| true)?)),
        };
        let conversion = Conversion::to(target, table, name)?;
        if conversion.is_unsettled {
            return Ok((None, conversion.bad));
        }
        let is_code = |text: &str| matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]) && wanted.is_number();
        let changed = first_written(&|text| is_code(text) || wanted == Float && !is_double(text))?;
        Ok((
            Some(conversion.expr),
            self.bad(conversion.bad.rows.first().into_iter().chain(&changed.rows).min().copied()),
        ))
    }

    /// No database has nanoseconds.
    fn too_fine(&self, table: &Table) -> Result<BadValues> {
        if nanos_per_tick(table.dtype(self.name)?) != Some(1) || !table.dtype(self.name)?.is_datetime() {
            return Ok(self.bad(None));
        }
        self.first(table, |frame| {
            Ok(frame
                .column(self.name)?
                .datetime()?
                .physical()
                .iter()
                .position(|nanos| nanos.is_some_and(|nanos| nanos % 1000 != 0)))
        })
    }

    /// A time without a zone meets one with a zone as UTC.
    fn exactly_typed(&self, table: &Table) -> Result<Option<Expr>> {
        let (own, wanted) = (table.dtype(self.name)?, self.slot.kind().dtype());
        let wanted = if wanted.is_decimal() { decimal_type(scale_of(own).unwrap_or(0)) } else { wanted };
        Ok((*own != wanted).then(|| column(self.name).cast(wanted)))
    }

    /// Counts a word for a missing value too, which converting has made null.
    fn misfits(&self, table: &Table, server: Server) -> Result<BadValues> {
        if table.null_count(self.name)? > self.load.table.null_count(self.name)? {
            let [now, before] =
                [table, &self.load.table].map(|table| table.evaluate_by_row(column(self.name).is_null()));
            return Ok(
                self.bad(now?.bool()?.iter().zip(before?.bool()?.iter()).position(|(now, before)| now != before))
            );
        }
        self.first(table, |frame| {
            let cells = Cells::of(frame.column(self.name)?)?;
            Ok((0..frame.height())
                .find(|&row| cells.get(row).is_some_and(|cell| !self.slot.holds(cell) || is_foreign(server, cell))))
        })
    }

    fn gaps(&self, table: &Table) -> Result<BadValues> {
        let first = |frame: &DataFrame| {
            let values = frame.column(self.name)?;
            let has_gap = self.field.is_required && values.has_nulls();
            Ok(has_gap.then(|| values.is_null().iter().position(|is_null| is_null == Some(true))).flatten())
        };
        Ok(BadValues {
            problem: format!("is empty, which {} does not allow", quoted(&self.load.name)),
            remedy: "fill it with `fill_nulls`, or filter such rows out".to_owned(),
            ..self.first(table, first)?
        })
    }
}

/// Text such as `\x00ff`, as CSV has bytes, stands for them. Other text is its own bytes.
fn as_bytes(texts: Expr) -> Expr {
    let decoded = |text: &str| {
        let digits = text
            .strip_prefix("\\x")
            .filter(|digits| digits.len() % 2 == 0 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let byte = |at: usize| u8::from_str_radix(&digits?[at..at + 2], 16).ok();
        digits
            .map_or_else(|| text.as_bytes().to_vec(), |digits| (0..digits.len()).step_by(2).filter_map(byte).collect())
    };
    texts.map(
        move |texts| {
            Ok(texts
                .str()?
                .iter()
                .map(|text| text.map(decoded))
                .collect::<BinaryChunked>()
                .with_name(texts.name().clone())
                .into_column())
        },
        |_, field| Ok(polars::prelude::Field::new(field.name().clone(), DataType::Binary)),
    )
}
