//! Kraken's OHLC: only the latest 720 candles, with errors inside a reply that says success.

use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Api, Candle, OnPage, Request};
use crate::Result;
use crate::http::{Fault, Reply};

const REACH: i64 = 720;

const PASSING: [&str; 5] =
    ["Rate limit exceeded", "Too many requests", "EService:Unavailable", "EService:Busy", "Throttled"];

pub(super) static API: Api = Api {
    name: "kraken",
    address: "https://api.kraken.com",
    gap: Duration::from_secs(1),
    intervals: &[
        (60, "1m"),
        (300, "5m"),
        (900, "15m"),
        (1800, "30m"),
        (3600, "1h"),
        (14_400, "4h"),
        (86_400, "1d"),
        (604_800, "1w"),
        (1_296_000, "15d"),
    ],
    week_start: 0,
    fetch,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer<'a> {
    error: Vec<String>,
    #[serde(borrow)]
    result: HashMap<String, &'a RawValue>,
}

fn fetch(request: &Request, take: OnPage) -> Result<Option<i64>> {
    let own_name = |asset| match asset {
        "BTC" => "XBT",
        "DOGE" => "XDG",
        other => other,
    };
    let &Request { step, start, .. } = request;
    let query = [
        ("pair", request.pair.map(own_name).concat()),
        ("interval", (step / 60).to_string()),
        ("since", (start - step).to_string()),
    ];
    let mut page = request.get(&["0", "public", "OHLC"], &query, |reply| read(request, reply))?;
    let is_cut = page.candles.len() as i64 >= REACH || start < page.time - REACH * step;
    let reach = page.candles.first().map(|(first, _)| *first).filter(|first| is_cut && *first >= start + step);
    // The last is never finished.
    page.candles.pop();
    take(page).map(|()| reach)
}

fn read(request: &Request, reply: &Reply) -> Result<Vec<Candle>, Fault> {
    let Answer { error, result } = serde_json::from_str(&reply.text).unwrap_or_default();
    match error.into_iter().find(|error| !error.starts_with('W')) {
        Some(error) if PASSING.iter().any(|passing| error.contains(passing)) => {
            let until = error.rsplit(' ').next().and_then(|time| time.parse::<i64>().ok());
            let wait = until
                .and_then(|until| (until - chrono::Utc::now().timestamp()).try_into().ok())
                .map(Duration::from_secs);
            Err(Fault::Passing(error, wait))
        }
        Some(error) => Err(request.service.refusal(&error).remedy("check that the exchange has this pair").into()),
        // The average price comes before the volume.
        None => {
            let candles = result
                .iter()
                .find(|(name, _)| *name != "last")
                .map_or(reply.text.as_str(), |(_, candles)| candles.get());
            request.candles(candles, 1, [1, 2, 3, 4, 6])
        }
    }
}
