//! Seeded tests of what must hold for any amount or date. `ONEFOLD_FUZZ_ROUNDS` makes the random ones a fuzzing run.

use chrono::{DateTime, Datelike};

use super::*;

fn rounds() -> usize {
    std::env::var("ONEFOLD_FUZZ_ROUNDS").map_or(100_000, |rounds| rounds.parse().unwrap())
}

/// A seed with a few pieces put in, taken out or changed.
fn mutated(random: &mut fastrand::Rng, seeds: &[&str]) -> String {
    const PIECES: &str = "0|1|9|00|12|31|999|2567|99999999999999999999|.|,|'|-|−|+|(|)|/|:| |\u{a0}|e|E|e-|T|Z|$|€|฿|USD|Nov|pm|年|๕|５|½|ม.ค.|é";
    let (pieces, mut chars): (Vec<_>, Vec<_>) =
        (PIECES.split('|').collect(), random.choice(seeds).unwrap().chars().collect());
    for _ in 0..random.usize(1..5) {
        let start = random.usize(..=chars.len());
        let end = (start + random.usize(..3)).min(chars.len());
        chars.splice(start..end, random.choice(&pieces).unwrap().chars().filter(|_| random.u8(..) > 40));
    }
    chars.into_iter().collect()
}

#[test]
fn an_amount_has_the_digits_of_its_text() {
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..rounds() {
        let text = mutated(&mut random, &["(1,200.50)", "1 234,50 €", "-$5", "1.5E-05", "0,5", "1'000", "-", "１２"]);
        let plain = Plain::parse(&text);
        let Some(amount) = Amount::parse(&text) else { continue };
        let digits: String = text.chars().map(plain_char).filter(char::is_ascii_digit).collect();
        for number in [Mark::Point, Mark::Comma].map(|mark| amount.value(Some(mark)).unwrap()) {
            assert!(text.contains(['e', 'E']) || number.digits.abs() == digits.parse().unwrap_or(0), "{text}");
            assert!(number.digits >= 0 || text.contains(['-', '−', '–', '(']), "{text}");
            assert_eq!(Number::parse(&number.to_string()), Some(number), "{text}");
        }
        if let Some(Plain { number, mark, .. }) = plain {
            assert_eq!(amount.value(mark), Some(number), "{text}");
        }
    }
}

#[test]
fn a_time_that_is_read_reads_back() {
    let seeds = [
        "2024-01-31T10:30:00.25+07:00",
        "25/11/2010 5:30 PM",
        "Nov 25, 2010",
        "20240131103000",
        "113年1月31日",
        "1704067200",
        "45292.5",
    ];
    let calendars = [None, Some(Calendar::Buddhist), Some(Calendar::Minguo)];
    let mut random = fastrand::Rng::with_seed(12);
    for _ in 0..rounds() {
        let (text, order) =
            (mutated(&mut random, &seeds), random.choice([DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd]));
        let style = DateStyle { order: order.filter(|_| random.bool()), calendar: random.choice(calendars).unwrap() };
        let epoch = random.choice([Epoch::BySize, Epoch::Seconds, Epoch::Nanoseconds, Epoch::Days]).unwrap();
        let times = [Time::parse(&text, style, random.bool()), epoch.read(&text)];
        for time in times
            .into_iter()
            .flatten()
            .filter_map(|time| time.resolve(order))
            .filter(|time| (0..10_000).contains(&time.year()))
        {
            assert_eq!(Time::parse(&time.to_string(), None, false).unwrap().resolve(None), Some(time), "{text}");
        }
    }
}

#[test]
fn every_spelling_of_a_random_time_reads_back() {
    let mut random = fastrand::Rng::with_seed(13);
    for _ in 0..20_000 {
        let time = DateTime::from_timestamp(random.i64(200_000_000..1_980_000_000), 0).unwrap().naive_utc();
        let (year, rest) = (time.year(), time.format("%m/%d %T"));
        let style = |order, calendar| DateStyle { order, calendar };
        let spellings = [
            (time.format("%a, %d %b %Y %T +0000").to_string(), style(None, None)),
            (time.format("%-m/%-d/%Y %-I:%M:%S %p").to_string(), style(Some(DateOrder::Mdy), None)),
            (time.format("%d.%m.%y %T").to_string(), style(Some(DateOrder::Dmy), None)),
            (time.format("%Y%m%d%H%M%S").to_string(), style(None, None)),
            (format!("{}/{rest}", year + 543), style(None, Some(Calendar::Buddhist))),
            (format!("{}/{rest}", year - 1911), style(None, Some(Calendar::Minguo))),
        ];
        for (text, style) in spellings {
            assert_eq!(Time::parse(&text, style, true).and_then(|read| read.resolve(None)), Some(time), "{text}");
        }
        for zeros in ["", "000000", "000000000"] {
            let count = format!("{}{zeros}", time.and_utc().timestamp());
            assert_eq!(Epoch::BySize.read(&count).and_then(|read| read.resolve(None)), Some(time), "{count}");
        }
    }
}
