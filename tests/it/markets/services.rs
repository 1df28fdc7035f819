//! Tardis and the three exchanges, as their documentation has them.

use std::collections::{HashMap, VecDeque};
use std::io::Write;

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use crate::mock::{Mock, Reply, Request};

pub const KEY: &str = "tardis-key-123";
pub const HOUR: i64 = 3600;

const HEADINGS: &str = "exchange,symbol,timestamp,local_timestamp,id,side,price,amount\n";

#[derive(Default)]
pub struct Markets {
    pub requests: Vec<Request>,
    /// Given first, to the next requests whose path has the text.
    pub faults: VecDeque<(&'static str, Reply)>,
    /// The rows of trades, by the end of their path. Other days are empty.
    pub days: HashMap<String, String>,
    /// The hours in which Coinbase has no trades, and the one with a spike.
    pub quiet: std::ops::Range<i64>,
    pub spike: i64,
}

pub fn gzip(text: &str) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

pub fn this_hour() -> i64 {
    Utc::now().timestamp() / HOUR * HOUR
}

pub fn start() -> Mock<Markets> {
    Mock::start(Markets::default(), |markets, request| {
        markets.requests.push(request.clone());
        match markets.faults.iter().position(|(part, _)| request.path.contains(part)) {
            Some(at) => markets.faults.remove(at).unwrap().1,
            None => markets.answer(request),
        }
    })
}

impl Markets {
    pub fn count(&self, part: &str) -> usize {
        self.requests.iter().filter(|request| request.path.contains(part)).count()
    }

    /// Open, high, low, close and volume.
    fn candle(&self, time: i64) -> [String; 5] {
        let price = if time == self.spike { 900 } else { 100 + time / HOUR % 5 };
        [
            format!("{price}.1"),
            format!("{price}.4"),
            format!("{price}.0"),
            format!("{price}.2"),
            "0.123456789012345678".to_owned(),
        ]
    }

    fn answer(&self, request: &Request) -> Reply {
        let number = |name: &str| request.query[name].parse::<i64>().unwrap();
        let hours =
            |from: i64, to: i64| ((from + HOUR - 1) / HOUR..=to.min(this_hour()) / HOUR).map(|hour| hour * HOUR);
        match request.path.split('/').skip(1).collect::<Vec<_>>()[..] {
            ["v1", "exchanges", _] => {
                Reply::json(200, json!({ "datasets": { "exportedUntil": "2024-01-04T00:00:00.000Z" } }))
            }
            ["v1", "deribit", "trades", _, _, day, _] => {
                if day != "01" && request.headers.get("authorization") != Some(&format!("Bearer {KEY}")) {
                    return Reply::new(401, format!("no access for {:?}", request.headers.get("authorization")));
                }
                let rows = self.days.iter().find(|(end, _)| request.path.ends_with(*end));
                Reply::new(200, gzip(&rows.map(|(_, rows)| format!("{HEADINGS}{rows}")).unwrap_or_default()))
            }
            ["api", "v3", "klines"] if !request.query["symbol"].ends_with("USDT") => {
                Reply::json(400, json!({ "code": -1121, "msg": "Invalid symbol." }))
            }
            ["api", "v3", "klines"] => {
                let row = |time: i64| {
                    let [open, high, low, close, volume] = self.candle(time);
                    json!([
                        time * 1000,
                        open,
                        high,
                        low,
                        close,
                        volume,
                        (time + HOUR) * 1000 - 1,
                        "52.0",
                        7,
                        "2.0",
                        "21.0",
                        "0"
                    ])
                };
                let times = hours((number("startTime") + 999) / 1000, number("endTime") / 1000);
                Reply::json(200, times.take(number("limit").min(1000) as usize).map(row).collect())
            }
            ["products", _, "candles"] => {
                let [start, end] =
                    ["start", "end"].map(|name| request.query[name].parse::<DateTime<Utc>>().unwrap().timestamp());
                if (end - start) / number("granularity") >= 300 {
                    return Reply::json(
                        400,
                        json!({ "message": "granularity too small for the requested time range" }),
                    );
                }
                let row = |time: i64| {
                    let [open, high, low, close, volume] = self.candle(time);
                    format!("[{time},{low},{high},{open},{close},{volume}]")
                };
                let rows: Vec<_> =
                    hours(start - HOUR, end).rev().filter(|time| !self.quiet.contains(time)).map(row).collect();
                Reply::new(200, format!("[{}]", rows.join(",")))
            }
            ["0", "public", "OHLC"]
                if request.query["pair"].starts_with("BTC") || !request.headers.contains_key("user-agent") =>
            {
                Reply::json(200, json!({ "error": ["EQuery:Unknown asset pair"] }))
            }
            ["0", "public", "OHLC"] => {
                let row = |time: i64| {
                    let [open, high, low, close, volume] = self.candle(time);
                    json!([time, open, high, low, close, "10.4", volume, 7])
                };
                let rows: Value =
                    hours((number("since") + 1).max(this_hour() - 719 * HOUR), this_hour()).map(row).collect();
                Reply::json(
                    200,
                    json!({ "error": ["WGeneral:Note"], "result": { "XXBTZUSD": rows, "last": this_hour() - HOUR } }),
                )
            }
            _ => Reply::new(404, "not found"),
        }
    }
}
