//! Coinbase Exchange's candles: in windows of at most 300, any of which may be empty.

use std::time::Duration;

use super::{Api, OnPage, Request, shown};
use crate::Result;

const WINDOW: i64 = 300;

pub(super) static API: Api = Api {
    name: "coinbase",
    address: "https://api.exchange.coinbase.com",
    gap: Duration::from_millis(110),
    intervals: &[(60, "1m"), (300, "5m"), (900, "15m"), (3600, "1h"), (21_600, "6h"), (86_400, "1d")],
    week_start: 0,
    fetch,
};

fn fetch(request: &Request, take: OnPage) -> Result<Option<i64>> {
    let (step, first) = (request.step, (request.start + request.step - 1).div_euclid(request.step) * request.step);
    for start in (first..request.end).step_by((WINDOW * step) as usize) {
        let end = (start + (WINDOW - 1) * step).min(request.end);
        let query = [("granularity", step.to_string()), ("start", shown(start)), ("end", shown(end))];
        // The low and the high come before the open.
        let read = |reply: &crate::http::Reply| request.candles(&reply.text, 1, [3, 2, 1, 4, 5]);
        let mut page = request.get(&["products", &request.pair.join("-"), "candles"], &query, read)?;
        page.candles.retain(|(open, _)| *open <= end);
        take(page)?;
    }
    Ok(None)
}
