//! Pairs the columns of two tables by what they hold.
//!
//! Rows that share a rare value are likely one entity, and serve as anchors: two columns mean the
//! same if they agree on the anchors that other columns gave.

use hashbrown::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use crate::consolidate::records::evidence;
use crate::matching::learned::Kind;
use crate::names::fold;
use crate::{Result, Table};

const MAX_ROWS: usize = 200_000;
const MAX_COLUMNS: usize = 64;

/// The anchors that one pair of columns may give.
const MAX_ANCHORS: usize = 300;

/// Two columns are one if they agree on this share of the anchors, and twice as often as by chance.
const AGREEMENT: f64 = 0.6;

/// Columns of names are one if this share of the anchors have a word in common.
const WORDS_IN_COMMON: f64 = 0.9;

/// Columns of words are one if this share of the shorter's values are rare and in both.
const SHARED_VALUES: f64 = 0.05;

/// Columns whose headings share a word are one if this share of the values have a word in common.
const SHARED_WORDS: f64 = 0.3;

const LONG_CODE: usize = 9;

/// One column, or two that may be the parts of a name.
struct Profile {
    names: Vec<String>,
    kind: Kind,
    /// For each row, the sum of its words' hashes, so that their order does not matter.
    keys: Vec<Option<u64>>,
    /// For each row, a bit for each of its words. Empty for two columns.
    sketches: Vec<u64>,
    /// For each key, how many rows have it and the last of them.
    rows_by_key: HashMap<u64, (usize, usize)>,
    /// Each row's words, for the first rows.
    words: Vec<Vec<u64>>,
    /// Such as tax numbers, which two sources do not share by chance as they do row numbers.
    has_long_codes: bool,
}

impl Profile {
    fn new(names: Vec<String>, kind: Kind, keys: Vec<Option<u64>>, words: Vec<Vec<u64>>) -> Self {
        let mut rows_by_key = HashMap::<u64, (usize, usize)>::new();
        for (row, key) in keys.iter().enumerate().filter_map(|(row, key)| Some((row, (*key)?))) {
            let (count, last) = rows_by_key.entry(key).or_default();
            (*count, *last) = (*count + 1, row);
        }
        Self { names, kind, keys, sketches: Vec::new(), rows_by_key, words, has_long_codes: false }
    }

    fn all(table: &Table, id: Option<&str>, open: &[String]) -> Result<Vec<Self>> {
        let frame = table.slice(0, MAX_ROWS)?.collect_all()?;
        let mut profiles = Vec::new();
        for name in table.names().into_iter().filter(|name| Some(*name) != id).take(MAX_COLUMNS) {
            let texts = Table::written(&frame, name)?;
            let (values, mut text) = (evidence(&texts), String::new());
            let kind = Kind::of(&values);
            let mut words_of = |value: &Option<&str>| {
                // Two sources may or may not punctuate the same phone number.
                let is_digits =
                    kind == Kind::Code && value.is_some_and(|value| value.bytes().all(|byte| byte.is_ascii_digit()));
                if is_digits { Kind::Phone } else { kind }.normalize(value.unwrap_or_default(), &mut text);
                text.split_whitespace().map(|word| xxh3_64(word.as_bytes())).collect::<Vec<_>>()
            };
            let summarise = |words: Vec<u64>| {
                (
                    words.iter().copied().reduce(u64::wrapping_add),
                    words.iter().fold(0, |bits: u64, word| bits | 1 << (word % 64)),
                )
            };
            let (keys, sketches) = values.iter().map(&mut words_of).map(summarise).unzip();
            let words = values.iter().take(5000).map(&mut words_of).filter(|words| !words.is_empty()).collect();
            let has_long_codes = kind == Kind::Code && values.iter().flatten().all(|code| code.len() >= LONG_CODE);
            profiles.push(Self { sketches, has_long_codes, ..Self::new(vec![name.to_owned()], kind, keys, words) });
        }
        let parts: Vec<_> =
            profiles.iter().filter(|profile| profile.kind == Kind::Name && open.contains(&profile.names[0])).collect();
        let neighbours = (0..parts.len()).flat_map(|at| parts[at + 1..].iter().take(2).map(move |next| (at, *next)));
        let join = |(at, last): (usize, &Self)| {
            let keys = parts[at]
                .keys
                .iter()
                .zip(&last.keys)
                .map(|(first, last)| Some(first.as_ref()?.wrapping_add((*last)?)))
                .collect();
            let mut names = vec![parts[at].names[0].clone(), last.names[0].clone()];
            if ["last", "sur", "family"].iter().any(|word| fold(&names[0]).starts_with(word)) {
                names.reverse();
            }
            Self::new(names, Kind::Name, keys, Vec::new())
        };
        let wholes: Vec<_> = neighbours.map(join).collect();
        profiles.extend(wholes);
        Ok(profiles)
    }

    fn present(&self) -> f64 {
        self.rows_by_key.values().map(|(count, _)| *count as f64).sum()
    }

    fn is_mostly_distinct(&self) -> bool {
        self.rows_by_key.len() as f64 > 0.8 * self.present()
    }

    fn identifies(&self) -> bool {
        self.kind.is_wordy() || matches!(self.kind, Kind::Email | Kind::Phone) || self.has_long_codes
    }

    /// The pairs of rows whose value no other row has.
    fn anchors(&self, other: &Self) -> Vec<(usize, usize)> {
        let only_row = |profile: &Self, key: &u64| {
            profile.rows_by_key.get(key).filter(|(count, _)| *count == 1).map(|(_, row)| *row)
        };
        let keys = self.keys.iter().flatten().filter(|_| self.identifies() && other.identifies());
        keys.filter_map(|key| only_row(other, key).and_then(|theirs| Some((only_row(self, key)?, theirs)))).collect()
    }

    fn chance_of_equal(&self, other: &Self) -> f64 {
        let equal = self
            .rows_by_key
            .iter()
            .filter_map(|(key, (ours, _))| Some(ours * other.rows_by_key.get(key)?.0))
            .sum::<usize>();
        equal as f64 / (self.present() * other.present()).max(1.0)
    }

    fn resembles(&self, other: &Self) -> bool {
        let heading_words = |profile: &Self| {
            fold(&profile.names[0])
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| word.len() > 2)
                .map(str::to_owned)
                .collect::<HashSet<_>>()
        };
        let length =
            |profile: &Self| profile.words.iter().map(Vec::len).sum::<usize>() as f64 / profile.words.len() as f64;
        let theirs: HashSet<_> = other.words.iter().flatten().collect();
        let shared = self.words.iter().filter(|words| words.iter().any(|word| theirs.contains(word))).count() as f64;
        let is_alike =
            shared >= SHARED_WORDS * self.words.len() as f64 && (0.6..1.6).contains(&(length(self) / length(other)));
        self.kind.is_wordy()
            && other.kind.is_wordy()
            && is_alike
            && !heading_words(self).is_disjoint(&heading_words(other))
    }
}

/// Pairs of the `open` columns that hold the same thing, the surest first. Each table comes with its id column.
pub fn pair_up(tables: [(&Table, Option<&str>); 2], open: &[Vec<String>; 2]) -> Result<Vec<[Vec<String>; 2]>> {
    let [ours, theirs] = [0, 1].map(|side| Profile::all(tables[side].0, tables[side].1, &open[side]));
    let (ours, theirs) = (ours?, theirs?);
    let pairs: Vec<_> = ours
        .iter()
        .flat_map(|a| theirs.iter().map(move |b| [a, b]))
        .filter(|[a, b]| a.names.len() + b.names.len() < 4)
        .collect();
    let anchors: Vec<_> = pairs.iter().map(|[a, b]| a.anchors(b)).collect();
    let is_only_email = |profiles: &[Profile], ours: &Profile| {
        ours.kind == Kind::Email && profiles.iter().filter(|profile| profile.kind == Kind::Email).count() == 1
    };

    let anchored: Vec<_> = pairs.iter().zip(&anchors).filter(|(_, anchors)| !anchors.is_empty()).collect();
    let mut scored = Vec::new();
    for (at, &[a, b]) in pairs.iter().enumerate() {
        if !a.names.iter().all(|name| open[0].contains(name)) || !b.names.iter().all(|name| open[1].contains(name)) {
            continue;
        }
        let shares_a_column = |other: &[&Profile; 2]| {
            [a, b].iter().zip(other).any(|(ours, other)| ours.names.iter().any(|name| other.names.contains(name)))
        };
        let independent = anchored
            .iter()
            .filter(|(pair, _)| !shares_a_column(pair))
            .flat_map(|(_, anchors)| anchors.iter().take(MAX_ANCHORS));
        let has_both = |&&(ours, theirs): &&(usize, usize)| a.keys[ours].is_some() && b.keys[theirs].is_some();
        let checks: HashSet<_> = independent.filter(has_both).collect();
        let share_that = |holds: &dyn Fn(usize, usize) -> bool| {
            checks.iter().filter(|(ours, theirs)| holds(*ours, *theirs)).count() as f64 / checks.len().max(1) as f64
        };
        let agreement = share_that(&|ours, theirs| a.keys[ours] == b.keys[theirs]);
        // Names that were typed by hand are seldom equal, but still share a word.
        let overlap = share_that(&|ours, theirs| {
            a.sketches.get(ours).zip(b.sketches.get(theirs)).is_some_and(|(ours, theirs)| ours & theirs != 0)
        });
        let is_refuted = checks.len() >= 10 && agreement < 0.2 && overlap < AGREEMENT
            || checks.len() >= 3 && overlap + agreement == 0.0;
        let are_names = [a, b].iter().all(|ours| ours.kind == Kind::Name && ours.is_mostly_distinct());
        let shared = anchors[at].len() as f64 / a.present().min(b.present()).max(1.0);
        let score = if checks.len() >= 2 && agreement >= AGREEMENT && agreement >= 2.0 * a.chance_of_equal(b) {
            2.0 + agreement
        } else if !is_refuted && anchors[at].len() >= 2 && shared >= SHARED_VALUES {
            1.0 + shared
        } else if are_names && checks.len() >= 2 && overlap >= WORDS_IN_COMMON {
            overlap
        } else if is_only_email(&ours, a) && is_only_email(&theirs, b) || !is_refuted && a.resembles(b) {
            1.0
        } else {
            continue;
        };
        scored.push((score, [a.names.clone(), b.names.clone()]));
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut taken: [HashSet<String>; 2] = Default::default();
    let is_free = |columns: &[Vec<String>; 2]| {
        let is_free = columns.iter().zip(&taken).all(|(names, taken)| names.iter().all(|name| !taken.contains(name)));
        taken
            .iter_mut()
            .zip(columns)
            .filter(|_| is_free)
            .for_each(|(taken, names)| taken.extend(names.iter().cloned()));
        is_free
    };
    Ok(scored.into_iter().map(|(_, columns)| columns).filter(is_free).collect())
}
