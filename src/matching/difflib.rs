//! The ratio of Python's `difflib.SequenceMatcher` with its default settings.

use std::ops::Range;

/// From this length on, Python starts no block on a character that makes up over 1% of `right`.
const POPULAR_FROM: usize = 200;

/// Twice the characters in matching blocks over both lengths. Not symmetric.
pub(super) fn ratio(left: &[char], right: &[char]) -> f64 {
    let mut places: Vec<(char, usize)> = right.iter().copied().zip(0..).collect();
    places.sort_unstable();
    if right.len() >= POPULAR_FROM {
        let rare = |run: &&[(char, usize)]| run.len() <= right.len() / 100 + 1;
        places = places.chunk_by(|a, b| a.0 == b.0).filter(rare).flatten().copied().collect();
    }
    let mut finder = BlockFinder { left, right, places, runs: vec![(0, 0); right.len() + 1], visit: 0 };
    let mut matched = 0;
    let mut pending = vec![(0..left.len(), 0..right.len())];
    while let Some((ours, theirs)) = pending.pop() {
        let (a, b, length) = finder.longest(&ours, &theirs);
        if length > 0 {
            matched += length;
            pending.push((ours.start..a, theirs.start..b));
            pending.push((a + length..ours.end, b + length..theirs.end));
        }
    }
    2.0 * matched as f64 / (left.len() + right.len()) as f64
}

struct BlockFinder<'a> {
    left: &'a [char],
    right: &'a [char],
    /// The characters of `right` that may start a block, each with its position, sorted.
    places: Vec<(char, usize)>,
    /// For each end in `right`: the visit that last saw a run end there, and the run's length.
    runs: Vec<(usize, usize)>,
    visit: usize,
}

impl BlockFinder<'_> {
    /// The starts and length of the longest common block; of equals, the earliest.
    fn longest(&mut self, ours: &Range<usize>, theirs: &Range<usize>) -> (usize, usize, usize) {
        let (mut a, mut b, mut length) = (ours.start, theirs.start, 0);
        self.visit += 1;
        for at in ours.clone() {
            self.visit += 1;
            let place = |end| self.places.partition_point(|&place| place < (self.left[at], end));
            // Backwards, so that each run is read before this visit overwrites it.
            for &(_, their_at) in self.places[place(theirs.start)..place(theirs.end)].iter().rev() {
                let (seen, before) = self.runs[their_at];
                let run = if seen == self.visit - 1 { before + 1 } else { 1 };
                self.runs[their_at + 1] = (self.visit, run);
                if run > length || (run == length && at + 1 - run == a) {
                    (a, b, length) = (at + 1 - run, their_at + 1 - run, run);
                }
            }
        }
        while a > ours.start && b > theirs.start && self.left[a - 1] == self.right[b - 1] {
            (a, b, length) = (a - 1, b - 1, length + 1);
        }
        while a + length < ours.end && b + length < theirs.end && self.left[a + length] == self.right[b + length] {
            length += 1;
        }
        (a, b, length)
    }
}
