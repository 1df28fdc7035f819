//! Fellegi and Sunter's weights: the odds of each similarity within entities against between them.

use super::field::{BLANK, Field};
use super::model::{FieldModel, KNOTS, Overlap};
use super::tally::Tally;

/// The share of a match's values at each knot, and of equal ones, that is expected of any field.
const EXPECTED: [f64; KNOTS + 1] = [0.01, 0.01, 0.01, 0.01, 0.02, 0.03, 0.04, 0.06, 0.1, 0.12, 0.04, 0.55];

/// That expectation counts as this many pairs, and as this share of those that were seen.
const EXPECTED_PAIRS: f64 = 10.0;
const EXPECTED_SHARE: f64 = 0.02;

/// Pairs of two entities that are taken as seen at the lowest knots, which matters for a few rows alone.
const EXPECTED_STRANGERS: [f64; 7] = [10.0, 10.0, 10.0, 8.0, 6.0, 4.0, 2.0];

/// The share of a knot's matches that speaks for each of its neighbours.
const SPREAD: f64 = 0.1;

/// The knot from which values are alike.
const ALIKE: usize = 6;

/// The most values of a field whose rarity a model keeps.
const MAX_COMMON: usize = 20_000;

/// A value is never taken to be rarer than this share of one entity.
const LEAST_HOLDERS: f64 = 0.03;

/// A field that disagrees keeps at least this share of its weight, however well another agrees.
const KEPT_BY_DISSENT: f32 = 0.5;

/// Short enough to read, and the same after a trip through a file.
pub fn tidy(weight: f64) -> f32 {
    ((weight * 1000.0).round() / 1000.0) as f32
}

/// Sets the field's weights, and returns how often the values of two entities are equal.
pub fn fit(model: &mut FieldModel, same: &[f64; KNOTS + 1], different: &[f64; KNOTS + 1]) -> f64 {
    let (all_same, all_different) = (same.iter().sum::<f64>(), different.iter().sum::<f64>());
    let spread = |knot: usize| match knot {
        KNOTS => same[knot],
        _ => {
            (1.0 - 2.0 * SPREAD) * same[knot]
                + SPREAD * (same[knot.saturating_sub(1)] + same[(knot + 1).min(KNOTS - 1)])
        }
    };
    let expected = EXPECTED_PAIRS + EXPECTED_SHARE * all_same;
    let m: [f64; KNOTS + 1] =
        std::array::from_fn(|knot| (spread(knot) + expected * EXPECTED[knot]) / (all_same + expected));
    let strangers = |knot: usize| 0.5 + EXPECTED_STRANGERS.get(knot).unwrap_or(&0.0);
    let all_different = all_different + (0..=KNOTS).map(strangers).sum::<f64>();
    let u: [f64; KNOTS + 1] = std::array::from_fn(|knot| (different[knot] + strangers(knot)) / all_different);

    // Pools neighbouring knots until being more alike never weighs less.
    let mut pools: Vec<(f64, f64, usize)> = Vec::new();
    for knot in 0..KNOTS {
        let mut pool = (m[knot], u[knot], 1);
        while let Some(last) = pools.pop_if(|last| last.0 / last.1 > pool.0 / pool.1) {
            pool = (pool.0 + last.0, pool.1 + last.1, pool.2 + last.2);
        }
        pools.push(pool);
    }
    let mut weights = pools.into_iter().flat_map(|(m, u, knots)| std::iter::repeat_n((m / u).log2(), knots));
    // A slight slope ranks the pairs within a pool.
    model.weights = std::array::from_fn(|knot| tidy(weights.next().unwrap_or(0.0) + 0.02 * (knot as f64 - 5.0)));
    (model.equal, model.alike) = (tidy(m[KNOTS].log2()), tidy(m[ALIKE..].iter().sum::<f64>().log2()));
    u[KNOTS]
}

/// For a field that no match has on both sides, as when one source alone has it: agreeing on it proves nothing.
pub fn distrust(model: &mut FieldModel) {
    model.weights = model.weights.map(|weight| weight.min(0.0));
    model.equal = -model.rarity;
}

/// How many entities have each value of a field.
pub struct Holders {
    of: Vec<u32>,
    /// Those with any value.
    all: f64,
    /// A value with more holders than this is common.
    least: u32,
}

impl Holders {
    pub fn count(field: &Field, firsts: &[u32]) -> Self {
        let held = field.of.iter().zip(firsts).filter(|(value, _)| **value != BLANK);
        let mut held: Vec<u64> = held.map(|(&value, &first)| u64::from(first) << 32 | u64::from(value)).collect();
        held.sort_unstable();
        held.dedup();
        let mut of = vec![0u32; field.counts.len()];
        held.iter().for_each(|&held| of[held as u32 as usize] += 1);
        // Two holders may be the very pair in question, so they are no sign that a value is common.
        let mut common: Vec<_> = of.iter().copied().filter(|&holders| holders > 2).collect();
        let least =
            if common.len() > MAX_COMMON { *common.select_nth_unstable_by(MAX_COMMON, |a, b| b.cmp(a)).1 } else { 2 };
        Self { of, all: held.chunk_by(|a, b| a >> 32 == b >> 32).count().max(1) as f64, least }
    }

    /// Each value's rarity, in bits. The first is that of the blank, and so of any uncommon value.
    pub fn rarities(&self, chance_of_equal: f64) -> Vec<f32> {
        let unseen = (chance_of_equal * self.all).clamp(LEAST_HOLDERS, f64::from(self.least - 1));
        let rarity = |holders: f64| tidy((self.all / holders).log2().max(0.0));
        let uncommon = rarity(unseen);
        self.of
            .iter()
            .map(
                |&holders| {
                    if holders > self.least { rarity(f64::from(holders - 2) + unseen.min(1.0)) } else { uncommon }
                },
            )
            .collect()
    }
}

/// How much less `field` tells once `given` is known, if that is worth a mention.
pub fn overlap(same: &Tally, different: &Tally, field: usize, given: usize) -> Option<Overlap> {
    let (same, different) = (same.table(field, given), different.table(field, given));
    // The chance that `field` has one of the grades `ours`, and that chance when `given` has one of `theirs`.
    let chances = |table: &[[f64; 3]; 3], ours: &[usize], theirs: &[usize]| {
        let sum = |ours: &[usize], theirs: &[usize]| {
            ours.iter().flat_map(|&ours| theirs.iter().map(move |&theirs| table[ours][theirs])).sum::<f64>()
        };
        let alone = (sum(ours, &[0, 1, 2]) + 0.5) / (sum(&[0, 1, 2], &[0, 1, 2]) + 1.0);
        (alone, (sum(ours, theirs) + 2.0 * alone) / (sum(&[0, 1, 2], theirs) + 2.0))
    };
    let lost = |ours: &[usize], theirs: &[usize]| {
        let ((m, m_given), (u, u_given)) = (chances(&same, ours, theirs), chances(&different, ours, theirs));
        let (alone, given) = ((m / u).log2(), (m_given / u_given).log2());
        if alone.abs() < 0.1 { 0.0 } else { tidy((1.0 - given / alone).clamp(0.0, 1.0)) }
    };
    let agreeing = [&[1][..], &[2]].map(|theirs| [&[1, 2][..], &[2]].map(|ours| lost(ours, theirs)));
    let (disagreeing, dissenting) = (lost(&[0], &[0]), lost(&[0], &[2]) * (1.0 - KEPT_BY_DISSENT));
    let matters = agreeing.as_flattened().iter().chain([&disagreeing, &dissenting]).any(|lost| *lost >= 0.05);
    matters.then(|| Overlap { agreeing, disagreeing, dissenting, ..Overlap::default() })
}
