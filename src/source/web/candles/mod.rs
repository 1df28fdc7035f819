//! Finished candles from several exchanges, in one schema.

mod binance;
mod coinbase;
mod kraken;

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use indexmap::{IndexMap, IndexSet};
use reqwest::{Method, Url};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Moment;
use crate::database::{Cell, Kind};
use crate::error::ensure;
use crate::http::{self, Fault, Reply, Service};
use crate::names::{counted, printable, quoted};
use crate::parallel::at_once;
use crate::source::Read;
use crate::source::rows::{Heading, Rows};
use crate::table::Origin;
use crate::value::Number;
use crate::{Context, Error, Result, Span, Table};

const COLUMNS: [(&str, Kind); 8] = [
    ("source", Kind::Text),
    ("symbol", Kind::Text),
    ("time", Kind::Instant),
    ("open", Kind::Decimal),
    ("high", Kind::Decimal),
    ("low", Kind::Decimal),
    ("close", Kind::Decimal),
    ("volume", Kind::Decimal),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Exchange {
    Binance,
    Coinbase,
    Kraken,
}

/// What may go wrong without stopping the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Allowance {
    /// An exchange does not reach as far back as `from`.
    ShortRange,
    /// An exchange fails or lacks a symbol, as long as another serves.
    Failure,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Candles {
    /// Each as `BTC/USDT`.
    pub symbols: Vec<String>,
    /// Each is asked for every symbol.
    pub exchanges: Vec<Exchange>,
    pub interval: Span,
    /// The candles that open at or after this.
    pub from: Moment,
    /// And before this. By default, all that are finished.
    pub to: Option<Moment>,
    #[serde(default)]
    pub allow: Vec<Allowance>,
    /// Another address for an exchange.
    #[serde(default)]
    pub base_urls: IndexMap<Exchange, String>,
}

/// How one exchange is asked.
struct Api {
    name: &'static str,
    address: &'static str,
    gap: Duration,
    /// Each in seconds, and as Onefold writes it.
    intervals: &'static [(i64, &'static str)],
    /// A time at which one of its weeks starts.
    week_start: i64,
    /// Gives each page's candles, in any order. Returns the earliest time that it reaches, if that is after the start.
    fetch: fn(&Request, OnPage) -> Result<Option<i64>>,
}

impl Exchange {
    fn api(self) -> &'static Api {
        match self {
            Self::Binance => &binance::API,
            Self::Coinbase => &coinbase::API,
            Self::Kraken => &kraken::API,
        }
    }
}

/// One symbol of one exchange. Times are seconds since 1970.
struct Request<'a> {
    service: &'a Service,
    base: &'a Url,
    /// The base asset and the quote asset.
    pair: [&'a str; 2],
    step: i64,
    start: i64,
    end: i64,
}

/// Its opening time, and its open, high, low, close and volume.
type Candle = (i64, [Number; 5]);

struct Page {
    candles: Vec<Candle>,
    /// When it was asked for, by the earlier of the two clocks.
    time: i64,
}

type OnPage<'a> = &'a mut dyn FnMut(Page) -> Result<()>;

type Fields<'a> = Vec<&'a RawValue>;

impl Request<'_> {
    /// `read` gives the candles of a reply whose status is a success.
    fn get(
        &self,
        path: &[&str],
        query: &[(&str, String)],
        read: impl Fn(&Reply) -> Result<Vec<Candle>, Fault>,
    ) -> Result<Page> {
        let mut url = http::below(self.base, path.iter().copied());
        url.query_pairs_mut().extend_pairs(query);
        self.service.retry(|| {
            let now = Utc::now().timestamp();
            let reply = self.service.fetch(self.service.request(Method::GET, &url))?;
            if !reply.status.is_success() {
                return Err(self
                    .service
                    .fault(&reply, "check that the exchange has this pair, and serves your country"));
            }
            let theirs = reply.header("date").and_then(|date| DateTime::parse_from_rfc2822(date).ok());
            Ok(Page { candles: read(&reply)?, time: theirs.map_or(now, |theirs| theirs.timestamp().min(now)) })
        })
    }

    /// From JSON lists that start with the time. `places` are those of the open, high, low, close and volume.
    fn candles(&self, json: &str, ticks_per_second: i64, places: [usize; 5]) -> Result<Vec<Candle>, Fault> {
        let candle = |fields: &Fields| {
            let number = |at: usize| Number::parse(fields.get(at)?.get().trim_matches('"'));
            let numbers = places.iter().map(|&at| number(at).map(Number::trimmed)).collect::<Option<Vec<_>>>()?;
            Some((i64::try_from(number(0)?.at_scale(0)?).ok()? / ticks_per_second, numbers.try_into().ok()?))
        };
        let candles = serde_json::from_str::<Vec<Fields>>(json).ok().and_then(|rows| rows.iter().map(candle).collect());
        candles.ok_or_else(|| {
            Fault::Passing(format!("its answer is not a list of candles: {}", printable(json, 80)), None)
        })
    }
}

/// What one exchange gave for one symbol.
struct Series<'a> {
    rows: Rows<'a>,
    last: Option<i64>,
    notes: Vec<String>,
}

fn shown(seconds: i64) -> String {
    DateTime::from_timestamp(seconds, 0).unwrap_or_default().to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

fn pair(symbol: &str) -> Option<[&str; 2]> {
    let is_asset = |asset: &&str| !asset.is_empty() && asset.chars().all(|c| c.is_alphanumeric() || c == '.');
    symbol.split_once('/').map(<[_; 2]>::from).filter(|pair| pair.iter().all(is_asset))
}

impl Candles {
    fn step(&self) -> i64 {
        self.interval.nanos().filter(|nanos| nanos % 1_000_000_000 == 0).unwrap_or(0) / 1_000_000_000
    }

    pub(in crate::source) fn scope(&self) -> String {
        let from = self.from.at(DateTime::UNIX_EPOCH).timestamp();
        crate::cache::private_name(&(self.step(), from))
    }

    pub(in crate::source) fn check(&self) -> Result<()> {
        let mut checks = vec![
            ensure(!self.symbols.is_empty(), "symbols", "is empty", "name at least one"),
            ensure(!self.exchanges.is_empty(), "exchanges", "is empty", "name binance, coinbase or kraken"),
            self.from.check_range(self.to),
        ];
        checks.extend(
            self.symbols
                .iter()
                .map(|symbol| ensure(pair(symbol).is_some(), symbol, "is not a pair", "write it as BTC/USDT")),
        );
        checks.extend(self.base_urls.values().map(|url| http::address(url).map(drop)));
        for Api { name, intervals, .. } in self.exchanges.iter().map(|exchange| exchange.api()) {
            let remedy = format!(
                "use one of {}, and `resample` that",
                intervals.iter().map(|(_, name)| *name).collect::<Vec<_>>().join(", ")
            );
            checks.push(ensure(
                intervals.iter().any(|(step, _)| *step == self.step()),
                "interval",
                &format!("is not one that {name} has"),
                &remedy,
            ));
        }
        Error::all(checks).map(drop)
    }

    pub(in crate::source) fn read(&self, read: &Read, context: &Context) -> Result<Table> {
        let exchanges = Vec::from_iter(self.exchanges.iter().copied().collect::<IndexSet<_>>());
        let symbols: IndexSet<_> = self.symbols.iter().map(|symbol| symbol.to_uppercase()).collect();
        let look_back =
            read.increments().and_then(|incremental| incremental.look_back.as_ref()?.parse::<Span>().ok()?.nanos());
        let (now, may_fail) = (Utc::now(), self.allow.contains(&Allowance::Failure));
        let (from, end) = (self.from.at(now).timestamp(), self.to.map_or(now, |to| to.at(now).min(now)).timestamp());
        let all = at_once(&exchanges, exchanges.len(), |exchange| {
            let api = exchange.api();
            let service = Service::new(api.name, api.gap, &None)?;
            let base = http::address(self.base_urls.get(exchange).map_or(api.address, String::as_str))?;
            let series = |symbol: &String| {
                let name = format!("{} {symbol}", api.name);
                let mark = context.since.and_then(|since| since.last.series.get(&name)?.parse::<DateTime<Utc>>().ok());
                let mark = mark.map(|mark| mark.timestamp());
                let start =
                    mark.map_or(from, |mark| (mark - look_back.unwrap_or(0) / 1_000_000_000).max(from.min(mark)));
                let request = Request {
                    service: &service,
                    base: &base,
                    pair: pair(symbol).unwrap_or_default(),
                    step: self.step(),
                    start,
                    end,
                };
                match self.series(api, symbol, &request, context).map_err(|error| error.within(&quoted(symbol))) {
                    Err(error) if !may_fail => Err(error),
                    series => Ok((name, series)),
                }
            };
            symbols.iter().map(series).collect::<Result<Vec<_>>>()
        })?;
        let (mut parts, mut marks, mut failures) = (Vec::new(), BTreeMap::new(), Vec::new());
        for (name, series) in all.into_iter().flatten() {
            match series {
                Ok(Series { rows, last, notes }) => {
                    notes.iter().for_each(|note| context.note(format!("{name}: {note}")));
                    marks.extend(last.map(|last| (name, shown(last))));
                    parts.push(rows);
                }
                Err(error) => {
                    context.note(format!("left out {name}: {}", error.message()));
                    failures.push(error);
                }
            }
        }
        if parts.is_empty() {
            Error::gather(failures)?;
        }
        context.report().bookmark.series.extend(marks);
        let headings = COLUMNS.map(|(name, kind)| Heading { name: name.to_owned(), kind: Some(kind), native: None });
        Rows::finish(parts, &headings, Origin::new("the candles'", "row"))
    }

    fn series<'a>(&self, api: &Api, symbol: &str, request: &Request, context: &'a Context) -> Result<Series<'a>> {
        let &Request { step, start, end, .. } = request;
        let (mut series, mut first, mut count) =
            (Series { rows: Rows::new(context), last: None, notes: Vec::new() }, None, 0);
        let mut finished_by = Utc::now().timestamp();
        let reach = (api.fetch)(request, &mut |Page { mut candles, time }| {
            finished_by = time;
            candles.sort_by_key(|(open, _)| *open);
            for (open, numbers) in candles {
                if (start..end).contains(&open) && open + step <= time && series.last < Some(open) {
                    let head = [Cell::Text(api.name), Cell::Text(symbol), Cell::Instant(open * 1_000_000)];
                    head.into_iter()
                        .chain(numbers.map(Cell::Decimal))
                        .enumerate()
                        .try_for_each(|(at, cell)| series.rows.set(at, Some(cell)))?;
                    series.rows.end_row()?;
                    (first, series.last, count) = (first.or(Some(open)), Some(open), count + 1);
                }
            }
            Ok(())
        })?;
        if let Some(reach) = reach {
            let problem = format!("{} reaches back only to {}, not to {}", api.name, shown(reach), shown(start));
            if !self.allow.contains(&Allowance::ShortRange) {
                return Err(Error::data(problem)
                    .remedy("start later, use a longer `interval`, or set `allow: short_range`")
                    .about("from"));
            }
            series.notes.push(problem);
        }
        //  Longer periods differ in where they start, so they are counted from a candle.
        let slot = |time: i64| (time - first.unwrap_or(api.week_start) + step - 1).div_euclid(step);
        if let missing @ 1.. = slot(end.min(finished_by - step + 1)) - slot(start) - count {
            series
                .notes
                .push(format!("{} missing, beside {count} that are there", counted(missing as usize, "candle")));
        }
        Ok(series)
    }
}
