//! Tardis.dev's files of ticks: one for each symbol and UTC day.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};
use polars::prelude::*;
use reqwest::{Method, StatusCode, Url};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Moment;
use super::download::Cached;
use crate::cache::private_name;
use crate::database::Kind;
use crate::error::ensure;
use crate::http::{self, Fault, Service};
use crate::names::{counted, listed, quoted};
use crate::parallel::at_once;
use crate::source::files::Listed;
use crate::source::input::Input;
use crate::source::{Footer, Header, Read, grid};
use crate::step::Cast;
use crate::table::{Places, Spelling};
use crate::{ColumnType, Context, Error, Format, Result, Secret, Separator, Table};

const DATASETS: &str = "https://datasets.tardis.dev";
const API: &str = "https://api.tardis.dev";

const DAYS_AT_ONCE: usize = 6;
const MAX_FILES: usize = 100_000;

/// A day that is more recent may not have been exported yet.
const SETTLED_DAYS: i64 = 3;

const FIRST_COLUMNS: &str = "exchange symbol timestamp local_timestamp";
const TEXTS: [&str; 6] = ["exchange", "symbol", "id", "side", "type", "underlying_index"];
const TIMES: [&str; 4] = ["timestamp", "local_timestamp", "funding_timestamp", "expiration"];

/// Computed in floating point, and often too small for a decimal.
const GREEKS: [&str; 5] = ["delta", "gamma", "vega", "theta", "rho"];

/// With the further columns that a range of empty days gets.
const DATA_TYPES: [(&str, &str); 9] = [
    ("trades", "id side price amount"),
    ("liquidations", "id side price amount"),
    ("incremental_book_L2", "is_snapshot side price amount"),
    ("quotes", "ask_amount ask_price bid_price bid_amount"),
    ("book_ticker", "ask_amount ask_price bid_price bid_amount"),
    (
        "derivative_ticker",
        "funding_timestamp funding_rate predicted_funding_rate open_interest last_price index_price mark_price",
    ),
    ("book_snapshot_5", ""),
    ("book_snapshot_25", ""),
    ("options_chain", ""),
];

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tardis {
    /// As Tardis names it, such as `deribit`.
    pub exchange: String,
    /// Such as `trades`.
    pub data_type: String,
    /// As the exchange names them.
    pub symbols: Vec<String>,
    /// The first day.
    pub from: Moment,
    /// The first day that is not wanted. By default, the first that is not ready.
    pub to: Option<Moment>,
    /// Needless for the first day of a month.
    pub api_key: Option<Secret>,
    /// Where the files are.
    pub base_url: Option<String>,
    /// Where to ask which days are ready. By default Tardis' own, or `base_url` if that is set.
    pub api_url: Option<String>,
}

struct Day {
    date: NaiveDate,
    /// Its path below `/v1`.
    parts: Vec<String>,
}

fn kind(name: &str) -> Kind {
    match name {
        "day" => Kind::Date,
        "row" => Kind::Integer,
        "is_snapshot" => Kind::Boolean,
        _ if TEXTS.contains(&name) => Kind::Text,
        _ if TIMES.contains(&name) => Kind::Instant,
        _ if GREEKS.contains(&name) || name.ends_with("_iv") => Kind::Float,
        _ => Kind::Decimal,
    }
}

impl Tardis {
    pub(in crate::source) fn check(&self) -> Result<()> {
        let types = DATA_TYPES.map(|(name, _)| name);
        let is_day = |end: &Moment| !matches!(end, Moment::At(time) if time.time() != NaiveTime::MIN);
        let is_part = |part: &String| part.chars().any(char::is_alphanumeric) && !part.contains(['/', '\\']);
        let checks = [
            ensure(
                types.contains(&self.data_type.as_str()),
                "data_type",
                "is not one of Tardis'",
                &format!("use one of {}", listed(&types)),
            ),
            ensure(!self.symbols.is_empty(), "symbols", "is empty", "name at least one"),
            ensure(is_part(&self.exchange), "exchange", "is no name", "write it as Tardis does, as in binance-futures"),
            ensure(
                self.to.iter().chain([&self.from]).all(is_day),
                "tardis",
                "comes in whole UTC days",
                "write dates, and `filter` the times",
            ),
            self.from.check_range(self.to),
        ];
        Error::all(
            checks.into_iter().chain(self.base_url.iter().chain(&self.api_url).map(|url| http::address(url).map(drop))),
        )
        .map(drop)
    }

    pub(in crate::source) fn read(&self, read: &Read, context: &Context) -> Result<Table> {
        let service = Service::new("Tardis", Duration::ZERO, &self.api_key)?;
        let base = http::address(self.base_url.as_deref().unwrap_or(DATASETS))?;
        let mut days = self.days(&service)?;
        if let Some(since) = context.since {
            since.keep_new(&mut days, |day| day.parts.join("/"), context);
        }
        let fetched = AtomicUsize::new(0);
        let paths = at_once(&days, DAYS_AT_ONCE, |day| {
            let cached = Cached::lock(
                &Path::new("tardis").join(private_name(&base.as_str())).join(day.parts.iter().collect::<PathBuf>()),
            )?;
            if !cached.path.exists() {
                service.retry(|| self.fetch(&service, &base, day, &cached))?;
                fetched.fetch_add(1, Relaxed);
            }
            Ok::<_, Error>(cached.path)
        })?;
        let (mut files, mut dates) = (Vec::new(), HashMap::new());
        for (day, path) in days.iter().zip(paths).filter(|(_, path)| !path.metadata().is_ok_and(|file| file.len() == 0))
        {
            dates.insert(day.parts.join("/"), day.date.to_epoch_days());
            files.extend(Input::all(Listed::file(day.parts.join("/"), path), Some(Format::Csv), context)?);
        }
        let (fetched, empty) = (fetched.into_inner(), days.len() - files.len());
        context.note(format!(
            "fetched {}, and took {} from the cache; {empty} had no rows",
            counted(fetched, "file"),
            days.len() - fetched
        ));
        if files.is_empty() { self.empty_table(context) } else { ticks(&files, &dates, read, context) }
    }

    fn days(&self, service: &Service) -> Result<Vec<Day>> {
        let now = Utc::now();
        let (from, to) = (self.from.at(now).date_naive(), self.to.map(|to| to.at(now).date_naive()));
        let to = match to {
            Some(to) if to < (now - TimeDelta::days(SETTLED_DAYS)).date_naive() => to,
            _ => match (to, self.exported_until(service)?) {
                (Some(to), ready) if to > ready => {
                    return Err(Error::data(format!("Tardis has not yet exported {ready}"))
                        .remedy("set an earlier `to`, or leave it out to take all days that are ready")
                        .about("to"));
                }
                (to, ready) => to.unwrap_or(ready),
            },
        };
        let mut symbols: Vec<_> =
            self.symbols.iter().map(|symbol| symbol.to_uppercase().replace(['/', ':', '\\'], "-")).collect();
        let mut seen = std::collections::HashSet::new();
        symbols.retain(|symbol| seen.insert(symbol.clone()));
        let dates: Vec<_> = from.iter_days().take_while(|date| *date < to).collect();
        ensure(
            dates.len() * symbols.len() <= MAX_FILES,
            "tardis",
            &format!("asks for more than {MAX_FILES} files"),
            "narrow the range",
        )?;
        let day = |date: NaiveDate, symbol: &String| {
            let path = format!(
                "{}/{}/{}/{symbol}.csv.gz",
                self.exchange.to_lowercase(),
                self.data_type,
                date.format("%Y/%m/%d")
            );
            Day { date, parts: path.split('/').map(str::to_owned).collect() }
        };
        Ok(dates.into_iter().flat_map(|date| symbols.iter().map(move |symbol| day(date, symbol))).collect())
    }

    fn exported_until(&self, service: &Service) -> Result<NaiveDate> {
        let base = http::address(self.api_url.as_deref().or(self.base_url.as_deref()).unwrap_or(API))?;
        let url = http::below(&base, ["v1", "exchanges", &self.exchange.to_lowercase()]);
        service.retry(|| {
            let reply = service.fetch(service.request(Method::GET, &url))?;
            let until =
                reply.json()["datasets"]["exportedUntil"].as_str().and_then(|time| time.parse::<DateTime<Utc>>().ok());
            until.map(|time| time.date_naive()).ok_or_else(|| service.fault(&reply, "check `exchange` and `api_url`"))
        })
    }

    /// A day without rows is kept as an empty file.
    fn fetch(&self, service: &Service, base: &Url, day: &Day, cached: &Cached) -> Result<(), Fault> {
        let url = http::below(base, std::iter::once("v1").chain(day.parts.iter().map(String::as_str)));
        let response = service.send(http::with_key(service.request(Method::GET, &url), self.api_key.as_ref()))?;
        if response.status() != StatusCode::OK {
            return Err(
                match service
                    .fault(&service.read(response)?, "check the exchange, the symbol, and that the key covers this day")
                {
                    Fault::Lasting(error) if self.api_key.is_none() && error.message().contains("401") => error
                        .remedy("set `api_key`; only the first day of each month is free")
                        .within(&day.parts.join("/"))
                        .into(),
                    Fault::Lasting(error) => error.within(&day.parts.join("/")).into(),
                    passing => passing,
                },
            );
        }
        cached.fill(response, |path, unpacked| match unpacked {
            None => Err(Fault::Passing(format!("{} is not gzip", day.parts.join("/")), None)),
            Some(0) => Ok(std::fs::write(path, "").map_err(|cause| Error::file("write", path, cause))?),
            Some(_) => Ok(()),
        })
    }

    fn empty_table(&self, context: &Context) -> Result<Table> {
        let further = DATA_TYPES.iter().find(|(name, _)| *name == self.data_type).map_or("", |(_, columns)| columns);
        let names = [FIRST_COLUMNS, further, "day row"].into_iter().flat_map(str::split_whitespace);
        let schema: Schema = names.map(|name| Field::new(name.into(), kind(name).dtype())).collect();
        Table::from_frame(context.store, DataFrame::empty_with_schema(&schema))
    }
}

/// Each column has one type, whatever a day's values look like. `dates` has each file's day.
fn ticks(files: &[Input], dates: &HashMap<String, i32>, stated: &Read, context: &Context) -> Result<Table> {
    let types = TEXTS.iter().map(|&name| (name.to_owned(), ColumnType::Text)).chain(stated.types.clone()).collect();
    let read = Read {
        types,
        header: Some(Header::Line(1)),
        separator: Some(Separator(b',')),
        footer: Some(Footer(0)),
        ..Read::default()
    };
    let table = grid::read(&read, files, context)?;
    if let Some(lacking) = FIRST_COLUMNS.split(' ').find(|name| !table.schema().contains(name)) {
        return Err(
            Error::data(format!("{} has no column {}", files[0].name, quoted(lacking))).remedy("check `base_url`")
        );
    }
    let stray = |name| {
        let target = match (kind(name), Kind::of(table.dtype(name).ok()?)) {
            _ if stated.states_type(name) => return None,
            (Kind::Float, Kind::Text | Kind::Decimal) => ColumnType::Float,
            (Kind::Decimal, Kind::Text | Kind::Float) => ColumnType::Decimal,
            (Kind::Instant, Kind::Text | Kind::Decimal) => ColumnType::Integer,
            (Kind::Boolean, Kind::Text) => ColumnType::Boolean,
            _ => return None,
        };
        Some((name, target))
    };
    // Where values do not fit beside each other, no one of them is at fault, so none is rejected.
    let table = Cast::convert(&table, table.names().into_iter().filter_map(stray).collect(), &context.quiet())
        .map_err(|error| error.remedy("give the column another type in `types`, such as float"))?;
    let days: Vec<_> =
        table.origins().iter().map(|origin| dates.get(&origin.file).copied().unwrap_or_default()).collect();
    let names: Vec<_> = table.names().into_iter().map(str::to_owned).collect();
    table.map(|mut frame, _| {
        let whole: Vec<_> =
            names.iter().filter(|name| frame.column(name).is_ok_and(|values| values.dtype().is_integer())).collect();
        for name in whole {
            frame.with_column(frame.column(name)?.cast(&kind(name).dtype())?)?;
        }
        let (day, row): (Vec<_>, Vec<_>) =
            Places::of(&frame)?.map(|(origin, line)| (days[origin], line as i64 - 1)).unzip();
        frame.with_column(Int32Chunked::from_vec("day".into(), day).into_date().into_column())?;
        frame.with_column(Column::new("row".into(), row))?;
        Ok(frame.drop_many(names.iter().map(|name| Spelling::column(name))))
    })
}
