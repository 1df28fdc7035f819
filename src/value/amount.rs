//! Amounts of money, as people write them.

use super::{MAX_DIGITS, Mark, Number, Plain, plain_char};

/// Currencies that are written in letters and have no ISO code's shape.
const WORDS: [&str; 22] = [
    "kr",
    "kr.",
    "zł",
    "Kč",
    "Ft",
    "lei",
    "лв",
    "руб",
    "руб.",
    "R",
    "RM",
    "Rp",
    "Rs",
    "Rs.",
    "Fr.",
    "đ",
    "VNĐ",
    "บาท",
    "元",
    "円",
    "원",
    "baht",
];

const ISO_CODES: &str = "AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD \
    CAD CDF CHF CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL \
    HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA \
    MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF \
    SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD UYU UZS VES VND \
    VUV WST XAF XCD XOF XPF YER ZAR ZMW ZWG RMB NTD BTC ETH USDT USDC";

/// Currencies whose users group thousands with a comma, and those who use a point.
const GROUP_BY_COMMA: [&str; 20] = [
    "$",
    "US$",
    "NT$",
    "HK$",
    "£",
    "¥",
    "￥",
    "฿",
    "₹",
    "₩",
    "₱",
    "บาท",
    "元",
    "円",
    "원",
    "USD",
    "GBP",
    "JPY",
    "THB",
    "INR",
];
const GROUP_BY_POINT: [&str; 6] = ["₫", "đ", "VND", "VNĐ", "Rp", "IDR"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Amount<'a> {
    pub reading: Reading,
    /// Empty if none is written.
    pub currency: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    /// With the decimal mark that the spelling implies, if it implies one.
    Sure(Number, Option<Mark>),
    /// Such as `1.250`: this number if the mark is the decimal mark, else a thousand times it.
    Unsure(Number, Mark),
}

impl<'a> Amount<'a> {
    pub const UNSURE: &'static str = "could have decimals or thousands after its mark";
    pub const UNSURE_REMEDY: &'static str = r#"set `decimal: "."` or `decimal: ","`"#;

    pub fn parse(text: &'a str) -> Option<Self> {
        let bytes = text.as_bytes();
        let Some(mut start) = bytes.iter().position(u8::is_ascii_digit) else {
            return Self::printed_zero(text).or_else(|| Self::in_other_digits(text));
        };
        let end = bytes.iter().rposition(u8::is_ascii_digit)? + 1;
        let follows_word = |at: usize| text[..at].ends_with(char::is_alphabetic);
        if start > 0 && matches!(bytes[start - 1], b'.' | b',') && !follows_word(start - 1) {
            start -= 1;
        }
        let (is_negative, currency) = match (&bytes[..start], &bytes[end..]) {
            ([] | [b'$'], []) => (false, &text[..start]),
            ([b'-'], []) => (true, ""),
            _ => Self::sign_and_currency(&text[..start], &text[end..])?,
        };
        let mut reading = Reading::parse(&text[start..end])?;
        let (Reading::Sure(number, _) | Reading::Unsure(number, _)) = &mut reading;
        if is_negative {
            number.digits = -number.digits;
        }
        Some(Self { reading, currency })
    }

    /// The amount, if `decimal` or the currency settles which it is.
    #[inline]
    pub fn value(&self, decimal: Option<Mark>) -> Option<Number> {
        match self.reading {
            Reading::Sure(number, _) => Some(number),
            Reading::Unsure(number, mark) => {
                let grouping: &[&str] = if mark == Mark::Comma { &GROUP_BY_COMMA } else { &GROUP_BY_POINT };
                let decimal = decimal.or(grouping.contains(&self.currency).then_some(mark.other()))?;
                Some(if decimal == mark { number } else { Number { places: 0, ..number } })
            }
        }
    }

    /// Whether the spelling allows the decimal mark that the job has stated.
    #[inline]
    pub fn agrees_with(&self, stated: Option<Mark>) -> bool {
        !matches!((self.reading, stated), (Reading::Sure(_, Some(mark)), Some(stated)) if mark != stated)
    }

    /// In full-width or Thai digits.
    fn in_other_digits(text: &'a str) -> Option<Self> {
        let plain: String = text.contains(char::is_numeric).then(|| text.chars().map(plain_char).collect())?;
        let amount = Amount::parse(Some(&plain).filter(|plain| plain.contains(|c: char| c.is_ascii_digit()))?)?;
        let at = text.find(amount.currency)?;
        Some(Self { reading: amount.reading, currency: &text[at..at + amount.currency.len()] })
    }

    /// `-` or `$ -`.
    fn printed_zero(text: &'a str) -> Option<Self> {
        let (before, after) = text.split_once(['-', '–', '—'])?;
        let (is_negative, currency) = Self::sign_and_currency(before, after)?;
        (!is_negative).then_some(Self { reading: Reading::Sure(Number::default(), None), currency })
    }

    fn sign_and_currency(before: &'a str, after: &'a str) -> Option<(bool, &'a str)> {
        let is_sign = |c: char| matches!(c, '-' | '−' | '–' | '+' | '(' | ')');
        let count = |text: &str, signs: &[char]| text.chars().filter(|c| signs.contains(c)).count();
        let either = |signs: &[char]| count(before, signs) + count(after, signs);
        let (minuses, brackets) = (either(&['-', '−', '–']), count(before, &['(']));
        let is_balanced = count(after, &[')']) == brackets && either(&['(', ')']) == 2 * brackets;
        let currency = match [before, after].map(|text| text.trim_matches(|c: char| c.is_whitespace() || is_sign(c))) {
            [currency, ""] | ["", currency] => currency,
            _ => return None,
        };
        let is_valid = is_balanced && minuses + brackets + count(before, &['+']) <= 1 && !after.contains('+');
        (is_valid && (currency.is_empty() || is_currency(currency))).then_some((minuses + brackets == 1, currency))
    }
}

pub fn is_currency(text: &str) -> bool {
    let is_symbol = |c: char| matches!(c, '$' | '£' | '¥' | '฿' | '៛' | '￥' | '＄' | '￡' | '\u{20a0}'..='\u{20c0}');
    match text.strip_suffix(is_symbol) {
        Some(country) => country.len() <= 3 && country.bytes().all(|byte| byte.is_ascii_uppercase()),
        None if WORDS.contains(&text) => true,
        None => {
            (3..=4).contains(&text.len())
                && ISO_CODES.split_ascii_whitespace().any(|code| code.eq_ignore_ascii_case(text))
        }
    }
}

impl Reading {
    /// Reads digits with separators between them.
    #[inline]
    fn parse(text: &str) -> Option<Self> {
        const MAX_RUNS: usize = 16;
        if let Some(Plain { number, mark, could_be_grouped: false }) = Plain::parse(text) {
            return Some(Self::Sure(number, mark));
        }
        // Each run of digits has its length, and the separator before it.
        let mut runs = [(' ', 0u8); MAX_RUNS];
        let (mut last, mut short) = (0, 0u64);
        for c in text.chars() {
            match c {
                '0'..='9' => {
                    short = short.wrapping_mul(10).wrapping_add(u64::from(c as u8 - b'0'));
                    runs[last].1 = runs[last].1.checked_add(1)?;
                }
                '.' | ',' | '\'' | '’' | ' ' | '\u{a0}' | '\u{202f}' | '\u{2009}' => {
                    last += 1;
                    runs.get_mut(last)?.0 = c;
                }
                'e' | 'E' if text.contains(['+', '-']) => return Some(Self::Sure(Number::parse(text)?, None)),
                _ => return None,
            }
        }
        let digits =
            if text.len() <= 18 { short.into() } else { Number::digits_of(text.bytes().filter(u8::is_ascii_digit))? };
        let mark_of = |separator: char| match separator {
            '.' => Some(Mark::Point),
            ',' => Some(Mark::Comma),
            _ => None,
        };
        let is_grouped = |runs: &[(char, u8)]| {
            let [(_, first), middle @ .., (separator, 3)] = runs else { return false };
            let all_are = |width: u8| middle.iter().all(|&run| run == (*separator, width));
            !text.starts_with('0') && ((1..=3).contains(first) && all_are(3) || (1..=2).contains(first) && all_are(2))
        };
        let (separator, places) = runs[last];
        let (whole, fractional) = (Number { digits, places: 0 }, Number { digits, places });
        match (last, mark_of(separator)) {
            (0, _) => Some(Self::Sure(whole, None)),
            (1, Some(mark)) if is_grouped(&runs[..=1]) => Some(Self::Unsure(fractional, mark)),
            (_, mark) if is_grouped(&runs[..=last]) => Some(Self::Sure(whole, mark.map(Mark::other))),
            (_, Some(mark)) if last == 1 || runs[1].0 != separator && is_grouped(&runs[..last]) => {
                (usize::from(places) <= MAX_DIGITS).then_some(Self::Sure(fractional, Some(mark)))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<Number> {
        Amount::parse(text)?.value(None)
    }

    #[test]
    fn amounts_read_as_a_person_reads_them() {
        let cases = [
            ("$18.00 ", "18.00"),
            (" £38,148.43 ", "38148.43"),
            ("(1,200.50)", "-1200.50"),
            ("$(1,200.50)", "-1200.50"),
            ("-$5", "-5"),
            ("1 234,50 €", "1234.50"),
            ("1.234,50", "1234.50"),
            ("500.00-", "-500.00"),
            ("฿1,000", "1000"),
            ("NT$300", "300"),
            ("1.000.000 ₫", "1000000"),
            ("1,00,000.00", "100000.00"),
            ("1'000.50", "1000.50"),
            ("−5", "-5"),
            ("-", "0"),
            ("$ -", "0"),
            ("Rs.500", "500"),
            ("$.50", "0.50"),
            ("0.125", "0.125"),
            ("0000000069,60", "69.60"),
            ("usd 12", "12"),
            ("1.5E-05", "0.000015"),
        ];
        for (text, expected) in cases {
            assert_eq!(read(text), Number::parse(expected), "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        let texts = [
            "########", "#DIV/0!", "approx 5", "1,2,3", "1.250", "1,250", "5%", "(5", "--5", "(-5)", "$5€", "5k",
            "12e3", "1..2", "1 2", "5-3", "100 CR", "1,234,56",
        ];
        for text in texts {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn every_grouping_of_a_random_amount_reads_back() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..20_000 {
            let cents = random.i64(0..i64::MAX) >> random.u32(0..63);
            let (group, mark) = random.choice([(",", '.'), (".", ','), (" ", ','), ("'", '.'), ("", '.')]).unwrap();
            let whole = (cents / 100).to_string();
            let groups: Vec<_> =
                whole.as_bytes().rchunks(3).rev().map(|digits| str::from_utf8(digits).unwrap()).collect();
            let text = format!("(€ {}{mark}{:02})", groups.join(group), cents % 100);
            assert_eq!(read(&text), Some(Number { digits: (-cents).into(), places: 2 }), "{text}");
        }
    }
}
