//! Aggregates over frames whose ends never move back, in time that does not grow with their size.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

/// Combines each frame's items, without ever taking one out again: a huge float leaves no trace.
/// `None` is an item to skip, and the result of a frame with no other.
pub fn fold<T: Copy>(
    frames: impl Iterator<Item = Range<usize>>,
    item: impl Fn(usize) -> Option<T>,
    combine: impl Fn(T, T) -> T,
) -> impl Iterator<Item = Option<T>> {
    let both = move |a: Option<T>, b: Option<T>| a.zip(b).map(|(a, b)| combine(a, b)).or(a).or(b);
    // `suffixes` has the result from each position up to `middle`, the nearest first. `rest` is that from there to `end`.
    let (mut suffixes, mut rest, mut middle, mut end) = (Vec::new(), None, 0, 0);
    let result = move |frame: Range<usize>| {
        if frame.start > middle {
            suffixes.clear();
            frame.clone().rev().for_each(|at| suffixes.push(both(item(at), suffixes.last().copied().flatten())));
            (rest, middle, end) = (None, frame.end, frame.end);
        }
        rest = (end..frame.end).fold(rest, |rest, at| both(rest, item(at)));
        end = end.max(frame.end);
        both((middle - frame.start).checked_sub(1).and_then(|at| suffixes[at]), rest)
    };
    frames.map(result)
}

/// For each frame, the positions of its two middle items, which are one if their count is odd.
pub fn middles(
    frames: impl Iterator<Item = Range<usize>>,
    rank: impl Fn(usize) -> Option<u32>,
) -> Vec<Option<[usize; 2]>> {
    let (mut lower, mut upper, mut held) = (BTreeSet::new(), BTreeSet::new(), 0..0);
    let result = |frame: Range<usize>| {
        let item = |at: usize| Some((rank(at)?, at));
        for item in (held.start..frame.start.min(held.end)).filter_map(item) {
            _ = lower.remove(&Reverse(item)) || upper.remove(&item);
        }
        for item in (held.end.max(frame.start)..frame.end).filter_map(item) {
            upper.insert(item);
            lower.extend(upper.pop_first().map(Reverse));
        }
        held = frame;
        while lower.len() > upper.len() + 1 {
            upper.extend(lower.pop_first().map(|Reverse(item)| item));
        }
        while upper.len() > lower.len() {
            lower.extend(upper.pop_first().map(Reverse));
        }
        let Reverse((_, low)) = *lower.first()?;
        Some([low, upper.first().filter(|_| upper.len() == lower.len()).map_or(low, |(_, high)| *high)])
    };
    frames.map(result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_frames_agree_with_plain_loops() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let items: Vec<_> = (0..60).map(|_| (random.u8(..) > 50).then(|| random.u32(..20))).collect();
            let (mut start, mut end) = (0, 0);
            let mut next = || {
                start = (start + random.usize(..3)).min(60);
                end = (end + random.usize(..4)).clamp(start, 60);
                start..end
            };
            let frames: Vec<_> = (0..50).map(|_| next()).collect();
            let (sums, middles) = (
                fold(frames.iter().cloned(), |at| items[at], |a, b| a + b),
                middles(frames.iter().cloned(), |at| items[at]),
            );
            for ((frame, sum), middle) in frames.iter().zip(sums).zip(middles) {
                let mut sorted: Vec<_> = items[frame.clone()].iter().flatten().copied().collect();
                sorted.sort();
                assert_eq!(sum, sorted.iter().copied().reduce(|a, b| a + b));
                let expected = sum.map(|_| [(sorted.len() - 1) / 2, sorted.len() / 2].map(|at| sorted[at]));
                assert_eq!(middle.map(|middle| middle.map(|at| items[at].unwrap())), expected);
            }
        }
    }
}
