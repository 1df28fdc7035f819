//! Binance's spot klines: oldest first, a thousand to a page.

use std::time::Duration;

use chrono::Timelike;

use super::{Api, OnPage, Request};
use crate::Result;

const PAGE: usize = 1000;

/// Of the 6,000 that an address may use in a minute, other programs included.
const MOST_WEIGHT: u32 = 5400;

pub(super) static API: Api = Api {
    name: "binance",
    address: "https://data-api.binance.vision",
    gap: Duration::from_millis(25),
    intervals: &[
        (1, "1s"),
        (60, "1m"),
        (180, "3m"),
        (300, "5m"),
        (900, "15m"),
        (1800, "30m"),
        (3600, "1h"),
        (7200, "2h"),
        (14_400, "4h"),
        (21_600, "6h"),
        (28_800, "8h"),
        (43_200, "12h"),
        (86_400, "1d"),
        (259_200, "3d"),
        (604_800, "1w"),
    ],
    week_start: 4 * 86_400,
    fetch,
};

fn fetch(request: &Request, take: OnPage) -> Result<Option<i64>> {
    let interval = API.intervals.iter().find(|(step, _)| *step == request.step).map_or("", |(_, name)| name);
    let mut start = request.start;
    while start < request.end {
        let query = [
            ("symbol", request.pair.concat()),
            ("interval", interval.to_owned()),
            ("startTime", (start * 1000).to_string()),
            ("endTime", (request.end * 1000 - 1).to_string()),
            ("limit", PAGE.to_string()),
        ];
        let page = request.get(&["api", "v3", "klines"], &query, |reply| {
            if reply.header("x-mbx-used-weight-1m").and_then(|used| used.parse().ok()) > Some(MOST_WEIGHT) {
                request.service.hold(Duration::from_secs((61 - chrono::Utc::now().second()).into()));
            }
            request.candles(&reply.text, 1000, [1, 2, 3, 4, 5])
        })?;
        let last = page.candles.iter().map(|(open, _)| *open).max().filter(|last| *last >= start);
        start = last.map_or(request.end, |last| last + request.step);
        take(page)?;
    }
    Ok(None)
}
