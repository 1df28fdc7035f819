//! What to ask a SQL database for: which columns, from which cursor value on, and in how many parts.

use super::bound::Bound;
use crate::database::{Kind, Server};
use crate::names::{find, quoted, unknown};
use crate::source::Read;
use crate::source::rows::{Heading, Rows};
use crate::table::Origin;
use crate::value::Number;
use crate::{Context, Error, Result, Table};

pub(super) trait Reader {
    const SERVER: Server;

    fn primary_key(&mut self, table: &str) -> Result<Vec<String>>;

    fn describe(&mut self, query: &str) -> Result<Vec<Heading>>;

    /// The first value of the first row, as the server prints it, and whether it is a number.
    fn first_value(&mut self, query: &str) -> Result<Option<(String, bool)>>;

    /// Runs queries with the same columns at once, each into its part.
    fn fetch(&mut self, queries: &[String], parts: &mut [Rows]) -> Result<Vec<Heading>>;
}

/// Works on each partition in a thread of its own.
pub(super) fn at_once<P: Send>(
    partitions: Vec<P>,
    parts: &mut [Rows],
    drain: impl Fn(P, &mut Rows) -> Result<()> + Sync,
) -> Result<()> {
    let drain = &drain;
    std::thread::scope(|scope| {
        let spawn = |(partition, rows)| scope.spawn(move || drain(partition, rows));
        let threads: Vec<_> = partitions.into_iter().zip(parts).map(spawn).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

pub(super) fn read<R: Reader>(mut reader: R, read: &Read, context: &Context) -> Result<Table> {
    let server = R::SERVER;
    let query = read.query.as_deref().unwrap_or_default().trim().trim_end_matches(';');
    let (from, key) = match &read.table {
        Some(table) => (server.quote_table(table), reader.primary_key(table)?),
        None => (format!("(\n{query}\n) AS q"), Vec::new()),
    };
    let cursor = read.increments().and_then(|incremental| incremental.column());
    let is_whole = read.columns.is_empty() && cursor.is_none() && read.partitions.is_none();
    let headings = if is_whole { Vec::new() } else { reader.describe(&format!("SELECT * FROM {from}"))? };
    let mut selection = Selection { reader, from, headings };

    let columns = Error::all(read.columns.iter().map(|name| Ok(server.quote(&selection.heading(name)?.name))))?;
    let since = cursor.map(|cursor| selection.since(cursor, read, context)).transpose()?.flatten();
    let ranges = match read.partitions {
        Some(count) => selection.ranges(read.partition_by.as_ref().or(key.first()), count)?,
        None => vec![None],
    };
    let select = |range: &Option<String>| {
        let conditions: Vec<_> = since.iter().chain(range).map(|condition| format!("({condition})")).collect();
        let mut select = format!(
            "SELECT {} FROM {}",
            if columns.is_empty() { "*".to_owned() } else { columns.join(", ") },
            selection.from
        );
        if !conditions.is_empty() {
            select += &format!(" WHERE {}", conditions.join(" AND "));
        }
        // In the order of the primary key, so that two reads agree.
        if !key.is_empty() {
            select += &format!(" ORDER BY {}", server.quote_all(&key));
        }
        if is_whole && read.table.is_none() { query.to_owned() } else { select }
    };
    let queries: Vec<_> = ranges.iter().map(select).collect();
    let mut parts: Vec<_> = queries.iter().map(|_| Rows::new(context)).collect();
    let headings = selection.reader.fetch(&queries, &mut parts)?;
    Rows::finish(parts, &headings, Origin::new(read.table.as_deref().unwrap_or("the query's"), "row"))
}

struct Selection<R> {
    reader: R,
    from: String,
    headings: Vec<Heading>,
}

impl<R: Reader> Selection<R> {
    fn heading(&self, wanted: &str) -> Result<&Heading> {
        let names: Vec<_> = self.headings.iter().map(|heading| heading.name.as_str()).collect();
        let name = find(&names, wanted)?;
        self.headings
            .iter()
            .find(|heading| Some(heading.name.as_str()) == name)
            .ok_or_else(|| unknown("column", wanted, &names))
    }

    /// The least or the greatest value, by the server's own order.
    fn end(&mut self, column: &str, order: &str, direction: &str) -> Result<Option<(String, bool)>> {
        let query = format!(
            "SELECT {column} FROM {} WHERE {order} IS NOT NULL ORDER BY {order} {direction} LIMIT 1",
            self.from
        );
        self.reader.first_value(&query)
    }

    fn literal(text: &str, is_number: bool) -> String {
        if is_number && Number::parse(text).is_some() { text.to_owned() } else { R::SERVER.literal(text) }
    }

    /// The condition on the rows that are new. The next mark is taken first, so that no row can slip in behind it.
    fn since(&mut self, cursor: &str, read: &Read, context: &Context) -> Result<Option<String>> {
        let Heading { name, kind, .. } = self.heading(cursor)?.clone();
        // MySQL prints only six digits of a FLOAT.
        let column = R::SERVER.quote(&name)
            + if R::SERVER == Server::MySql && kind == Some(Kind::Float) { " + 0e0" } else { "" };
        let Some(since) = context.since else { return Ok(None) };
        let mut latest = self.end(&column, &column, "DESC")?;
        // SQLite's times are text, in spellings that do not sort.
        let is_time =
            |(text, is_number): &(String, bool)| !is_number && matches!(Bound::parse(text), Some(Bound::Time(..)));
        let by_time = R::SERVER == Server::Sqlite && latest.as_ref().is_some_and(is_time);
        let ordered = |value: &str| if by_time { format!("julianday({value})") } else { value.to_owned() };
        if by_time {
            latest = self.end(&column, &ordered(&column), "DESC")?;
        }
        let Some((latest, is_number)) = latest else { return Ok(None) };
        let is_text = if R::SERVER == Server::Sqlite { !is_number && !by_time } else { kind == Some(Kind::Text) };
        Bound::check_cursor(cursor, &latest, is_text)?;
        let look_back = read.increments().and_then(|incremental| incremental.look_back.as_deref());
        let earlier = |mark: &str| {
            look_back.map_or(Ok(mark.to_owned()), |back| Bound::back(mark, back).map(|start| start.to_string()))
        };
        earlier(&latest)?;
        context.move_cursor(latest);

        let Some(mark) = &since.last.cursor else { return Ok(None) };
        let reaches = |value: &str| format!("{} >= {}", ordered(&column), ordered(&Self::literal(value, is_number)));
        if self.reader.first_value(&format!("SELECT 1 FROM {} WHERE {} LIMIT 1", self.from, reaches(mark)))?.is_none() {
            context.note_cursor(cursor, None);
            return Ok(None);
        }
        let start = earlier(mark)?;
        context.note_cursor(cursor, Some(&start));
        Ok(Some(format!("{} OR {} IS NULL", reaches(&start), ordered(&column))))
    }

    /// Conditions that every row meets exactly one of: the first and the last are open, and the last has the nulls.
    fn ranges(&mut self, key: Option<&String>, count: u8) -> Result<Vec<Option<String>>> {
        let unsuited = |problem: &str| {
            Error::job(format!("`partitions` {problem}"))
                .remedy("name a column of numbers or times in `partition_by`")
                .about("partitions")
        };
        let heading = self.heading(key.ok_or_else(|| unsuited("has no primary key to go by"))?)?;
        let is_time = matches!(heading.kind, Some(Kind::Date | Kind::Datetime | Kind::Instant));
        if !is_time && !heading.kind.is_some_and(Kind::is_number) {
            return Err(unsuited(&format!("cannot go by {}", quoted(&heading.name))));
        }
        let column = R::SERVER.quote(&heading.name);
        let [first, last] =
            [self.end(&column, &column, "ASC")?, self.end(&column, &column, "DESC")?].map(|end| Bound::parse(&end?.0));
        let cuts = first.zip(last).and_then(|(first, last)| first.cuts(last, count)).unwrap_or_default();
        let cuts: Vec<_> = cuts.iter().map(|cut| Self::literal(&cut.to_string(), !is_time)).collect();
        let range = |nth: usize| match (cuts.get(nth.wrapping_sub(1)), cuts.get(nth)) {
            (None, None) => None,
            (None, Some(end)) => Some(format!("{column} < {end}")),
            (Some(start), Some(end)) => Some(format!("{column} >= {start} AND {column} < {end}")),
            (Some(start), None) => Some(format!("{column} >= {start} OR {column} IS NULL")),
        };
        Ok((0..=cuts.len()).map(range).collect())
    }
}
