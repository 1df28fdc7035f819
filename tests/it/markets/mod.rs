//! Ticks and candles, against mocks.

mod services;

use chrono::DateTime;
use serde_json::json;

use self::services::{HOUR, KEY, Markets, this_hour};
pub use self::services::{gzip, start};
use crate::mock::{Mock, Reply};
use crate::servers::Db;
use crate::workdir::{Ran, Workdir};
use crate::{objects, read_back};

fn with_trades() -> Mock<Markets> {
    let mock = start();
    let twins = "deribit,BTC-PERPETUAL,1704067200100000,1704067200104000,,buy,42000,10\n".repeat(2);
    let later = "deribit,BTC-PERPETUAL,1704240000000000,1704240000000001,0077,sell,42000.5,1e-8\n".to_owned();
    mock.state().days =
        [("01/BTC-PERPETUAL.csv.gz".to_owned(), twins), ("03/BTC-PERPETUAL.csv.gz".to_owned(), later)].into();
    mock
}

fn ticks(dir: &Workdir, mock: &Mock<Markets>, options: &str, more: &str) -> Ran {
    let tardis =
        format!("exchange: deribit, data_type: trades, symbols: btc/perpetual, base_url: '{}', {options}", mock.url);
    dir.job(&format!(
        "tables: {{ t: {{ read: {{ tardis: {{ {tardis} }}, {more} }}, write: {} }} }}",
        if more.is_empty() { "out.parquet" } else { "'-'" }
    ))
}

#[test]
fn ticks_keep_twins_and_digits_and_are_fetched_once() {
    let (mock, dir) = (with_trades(), Workdir::new());
    let cut = gzip("exchange,symbol\nderibit,BTC\n")[..25].to_vec();
    mock.state().faults = [
        ("/01/01/", Reply::new(200, cut)),
        ("/01/02/", Reply::new(429, "").header("Retry-After", 1)),
        ("/01/03/", Reply::new(503, "")),
    ]
    .into();
    ticks(&dir, &mock, &format!("from: 2024-01-01, to: 2024-01-03, api_key: {KEY}"), "")
        .ok()
        .says(&["fetched 2 files", "1 had no rows"]);
    assert_eq!(read_back::parquet(&dir.path("out.parquet"))[6], "price: decimal(0) = 42000 | 42000");
    ticks(&dir, &mock, &format!("from: 2024-01-01, api_key: {KEY}"), "").ok().says(&["fetched 1 file, and took 2"]);
    let expected = [
        "timestamp: instant = 2024-01-01T00:00:00.100 | 2024-01-01T00:00:00.100 | 2024-01-03T00:00:00",
        "local_timestamp: instant = 2024-01-01T00:00:00.104 | 2024-01-01T00:00:00.104 | 2024-01-03T00:00:00.000001",
        "id: text = ∅ | ∅ | 0077",
        "side: text = buy | buy | sell",
        "price: decimal(1) = 42000.0 | 42000.0 | 42000.5",
        "amount: decimal(8) = 10.00000000 | 10.00000000 | 0.00000001",
        "day: date32 = 2024-01-01 | 2024-01-01 | 2024-01-03",
        "row: integer = 1 | 2 | 1",
    ];
    assert_eq!(read_back::parquet(&dir.path("out.parquet"))[2..], expected);
    assert_eq!(mock.state().count(".csv.gz"), 6);
}

#[test]
fn a_bad_key_is_not_tried_again_or_shown() {
    let (mock, dir) = (with_trades(), Workdir::new());
    ticks(&dir, &mock, "from: 2024-01-02, to: 2024-01-03", "").stops(&["401", "first day of each month"]);
    let ran = ticks(&dir, &mock, "from: 2024-01-02, to: 2024-01-03, api_key: wrong-key-456", "")
        .stops(&["401", "check the key"]);
    assert!(!ran.stderr.contains("wrong-key"), "{}", ran.stderr);
    assert_eq!(mock.state().requests.len(), 2);

    mock.state().faults = [("", Reply::new(429, "").header("Retry-After", 86_400))].into();
    ticks(&dir, &mock, "from: 2024-01-01, to: 2024-01-02", "").stops(&["a wait of 86400 seconds"]);
    ticks(&dir, &mock, "from: 2024-01-01, to: 1h", "").stops(&["not yet exported 2024-01-04"]);
    ticks(&dir, &mock, "from: 2024-01-01, to: 2024-01-01", "").refuses(&["not after `from`"]);
}

#[test]
fn incremental_ticks_are_the_days_not_yet_read() {
    let (mock, dir) = (with_trades(), Workdir::new());
    let run = |to: &str| {
        ticks(&dir, &mock, &format!("from: 2024-01-01, to: {to}, api_key: {KEY}"), "incremental: true").ok().stdout
    };
    assert_eq!(["2024-01-02", "2024-01-04", "2024-01-04"].map(|to| run(to).lines().count() - 1), [2, 1, 0]);
}

#[test]
fn amounts_that_no_decimal_holds_together_can_be_floats() {
    let (mock, dir) = (start(), Workdir::new());
    mock.state().days.insert(
        "01/BTC-PERPETUAL.csv.gz".to_owned(),
        "d,B,1,1,,buy,1,5.551115123125783e-17\nd,B,1,1,,buy,1,25000000\n".to_owned(),
    );
    ticks(&dir, &mock, "from: 2024-01-01, to: 2024-01-02", "").stops(&["`amount`", "`types`"]);
    assert!(
        ticks(&dir, &mock, "from: 2024-01-01, to: 2024-01-02", "types: { amount: float }")
            .ok()
            .stdout
            .contains("5.551115123125783e-17")
    );
}

fn time(seconds: i64) -> String {
    DateTime::from_timestamp(seconds, 0).unwrap().to_rfc3339()
}

fn candles(dir: &Workdir, mock: &Mock<Markets>, options: &str, more: &str) -> Ran {
    let urls = ["binance", "coinbase", "kraken"].map(|name| format!("{name}: '{}'", mock.url)).join(", ");
    dir.job(&format!("tables: {{ t: {{ read: {{ candles: {{ interval: 1h, base_urls: {{ {urls} }}, {options} }}, {more} }}, write: '-' }} }}"))
}

#[test]
fn three_exchanges_give_one_schema_without_the_unfinished_candle() {
    let (mock, from) = (start(), this_hour() - 2 * HOUR);
    let throttled = Reply::json(200, json!({ "error": ["EAPI:Rate limit exceeded"] }));
    mock.state().faults = [
        ("klines", Reply::new(429, "").header("Retry-After", 0)),
        ("candles", Reply::new(502, "<html>")),
        ("OHLC", throttled),
    ]
    .into();
    let ran = candles(
        &Workdir::new(),
        &mock,
        &format!("exchanges: [kraken, binance, coinbase], symbols: btc/usdt, from: {}", time(from)),
        "",
    )
    .ok();
    let mut lines = ran.stdout.lines();
    assert_eq!(lines.next(), Some("source,symbol,time,open,high,low,close,volume"));
    // An hour may end meanwhile.
    let mut lines = lines.filter(|line| this_hour() == from + 2 * HOUR || !line.contains(&time(from + 2 * HOUR)));
    for (source, open) in
        ["kraken", "binance", "coinbase"].into_iter().flat_map(|source| [(source, from), (source, from + HOUR)])
    {
        let price = 100 + open / HOUR % 5;
        assert_eq!(
            lines.next().unwrap(),
            format!("{source},BTC/USDT,{},{price}.1,{price}.4,{price},{price}.2,0.123456789012345678", time(open))
        );
    }
    assert_eq!(lines.next(), None);
}

#[test]
fn long_ranges_are_paged_past_empty_windows_and_gaps_are_counted() {
    let (mock, from) = (start(), 1_704_067_200);
    mock.state().quiet = from + 100 * HOUR..from + 800 * HOUR;
    let range = format!(
        "exchanges: [binance, coinbase], symbols: BTC/USDT, from: 2024-01-01, to: {}",
        time(from + 2100 * HOUR)
    );
    let ran = candles(&Workdir::new(), &mock, &range, "").ok().says(&["coinbase BTC/USDT: 700 candles missing"]);
    assert_eq!(["binance", "coinbase"].map(|source| ran.stdout.matches(source).count()), [2100, 1400]);
    assert!(!ran.stderr.contains("binance BTC/USDT:"));
    let markets = mock.state();
    assert_eq!([markets.count("klines"), markets.count("candles")], [3, 7]);
}

#[test]
fn what_an_exchange_cannot_serve_stops_the_run_unless_allowed() {
    let (mock, dir) = (start(), Workdir::new());
    let long = "exchanges: kraken, symbols: BTC/USD, from: 40d";
    candles(&dir, &mock, long, "").stops(&["kraken reaches back only to", "short_range"]);
    assert_eq!(
        candles(&dir, &mock, &format!("{long}, allow: short_range"), "")
            .ok()
            .says(&["reaches back only"])
            .stdout
            .lines()
            .count(),
        720
    );

    let unknown = "symbols: BTC/XYZ, from: 3h";
    candles(&dir, &mock, &format!("exchanges: [binance, coinbase], {unknown}"), "")
        .stops(&["`BTC/XYZ`", "Invalid symbol"]);
    candles(&dir, &mock, &format!("exchanges: [binance, coinbase], {unknown}, allow: failure"), "")
        .ok()
        .says(&["left out binance BTC/XYZ"]);
    candles(&dir, &mock, &format!("exchanges: binance, {unknown}, allow: failure"), "").stops(&["Invalid symbol"]);
    mock.state().faults = [
        ("OHLC", Reply::json(200, json!({ "error": ["EQuery:Unknown asset pair"] }))),
        ("klines", Reply::new(418, "")),
    ]
    .into();
    candles(&dir, &mock, &format!("exchanges: kraken, {unknown}"), "").stops(&["Unknown asset pair"]);
    candles(&dir, &mock, &format!("exchanges: binance, {unknown}"), "").stops(&["banned"]);
    dir.job("tables: { t: { read: { candles: { exchanges: coinbase, symbols: BTCUSD, interval: 4h, from: 1d } } } }")
        .refuses(&["BTC/USDT", "6h"]);
}

#[test]
fn incremental_candles_start_at_each_series_last() {
    let (mock, dir) = (start(), Workdir::new());
    let run = |symbols: &str, to: &str| {
        let options = format!("exchanges: binance, symbols: [{symbols}], from: 2024-01-01, to: {to}");
        let rows = candles(&dir, &mock, &options, "incremental: true").ok().stdout;
        ["BTC", "ETH"].map(|asset| rows.matches(asset).count())
    };
    assert_eq!([run("BTC/USDT", "2024-01-02"), run("BTC/USDT, ETH/USDT", "2024-01-03")], [[24, 0], [25, 48]]);
    let options = "exchanges: binance, symbols: BTC/USDT, from: 2024-01-01, to: 2024-01-03";
    assert_eq!(candles(&dir, &mock, options, "incremental: { look_back: 9d }").ok().stdout.matches("BTC").count(), 48);
}

#[test]
fn the_ticks_example_changes_nothing_the_second_time() {
    let Some(db) = Db::postgres("ticks_example", "") else { return };
    let (mock, dir) = (with_trades(), Workdir::copy_of("examples/ticks"));
    let run = |to: &str| {
        dir.run(&format!(
            "run job.yaml --set DATABASE_URL={} --set TARDIS_URL={} --set TARDIS_API_KEY={KEY} --set TO={to}",
            db.url, mock.url
        ))
    };
    run("2024-01-04").ok().says(&["3 inserted"]);
    run("2024-01-04").ok().says(&["0 inserted, 0 updated, 3 unchanged", "fetched 0 files"]);
    assert_eq!(db.rows("SELECT count(*), sum(price * amount) FROM trades"), "3,840000.000420005");
    mock.state().days.insert("04/ETH-PERPETUAL.csv.gz".to_owned(), "deribit,ETH-PERPETUAL,1,1,1,buy,-2,1\n".to_owned());
    run("2024-01-05").stops(&["2024/01/04/ETH-PERPETUAL.csv.gz line 2", "price"]);
}

#[test]
fn the_candles_example_fills_gaps_flags_spikes_and_backs_up() {
    let (Some(db), Some(backup)) = (Db::postgres("candles_example", ""), objects::folder()) else { return };
    let (mock, dir, gap) =
        (start(), Workdir::copy_of("examples/candles"), (this_hour() / HOUR - 20) / 5 * 5 * HOUR + HOUR);
    mock.state().quiet = gap..gap + HOUR;
    mock.state().spike = gap + 5 * HOUR;
    let urls = ["BINANCE", "COINBASE", "KRAKEN"].map(|name| format!("--set {name}_URL={}", mock.url)).join(" ");
    dir.run(&format!("run job.yaml --set DATABASE_URL={} --set BACKUP={backup} {urls}", db.url)).ok();
    let filled = "SELECT source, close::float, volume::float, quote_volume::float, hourly_return FROM candles WHERE is_interpolated AND symbol = 'BTC/USDT'";
    assert_eq!(db.rows(filled), "coinbase,101.2,0,0,0.00998004");
    assert_eq!(db.rows("SELECT count(*), min(close)::float FROM candles WHERE is_outlier"), "6,900.2");
    let backed_up = dir.run(&format!("convert {backup}/candles.parquet -")).ok().stdout.lines().count() - 1;
    assert_eq!(db.rows("SELECT count(*) + 6 * 24 FROM candles"), backed_up.to_string());
}
