//! Bit-parallel comparisons of one text, the pattern, with many others.

/// For each character of a text, the positions where it stands, 64 to a word.
#[derive(Default)]
pub(super) struct Pattern {
    text: Vec<char>,
    words: usize,
    /// By code point, the start of that character's words in `masks`. The words at 0 are empty.
    starts: Vec<u32>,
    masks: Vec<u64>,
    state: Vec<(u64, u64)>,
}

impl Pattern {
    pub fn set(&mut self, text: &[char]) {
        for c in self.text.drain(..) {
            self.starts[c as usize] = 0;
        }
        self.text.extend_from_slice(text);
        self.words = text.len().div_ceil(64).max(1);
        self.masks.clear();
        self.masks.resize(self.words, 0);
        for (at, &c) in text.iter().enumerate() {
            if self.starts.len() <= c as usize {
                self.starts.resize(c as usize + 1, 0);
            }
            if self.starts[c as usize] == 0 {
                self.starts[c as usize] = self.masks.len() as u32;
                self.masks.resize(self.masks.len() + self.words, 0);
            }
            self.masks[self.starts[c as usize] as usize + at / 64] |= 1 << (at % 64);
        }
    }

    pub fn text(&self) -> &[char] {
        &self.text
    }

    fn start(&self, c: char) -> usize {
        self.starts.get(c as usize).map_or(0, |&start| start as usize)
    }

    /// The length of the longest common subsequence (Hyyrö 2004).
    pub fn common_subsequence(&mut self, other: &[char]) -> usize {
        let step = |open: u64, mask: u64, carry: bool| {
            let (sum, carry) = open.carrying_add(open & mask, carry);
            (sum | (open & !mask), carry)
        };
        if self.words == 1 {
            let open = other.iter().fold(!0, |open, &c| step(open, self.masks[self.start(c)], false).0);
            return open.count_zeros() as usize;
        }
        self.state.clear();
        self.state.resize(self.words, (!0, 0));
        for &c in other {
            let (masks, mut carry) = (&self.masks[self.start(c)..], false);
            for ((open, _), &mask) in self.state.iter_mut().zip(masks) {
                (*open, carry) = step(*open, mask, carry);
            }
        }
        self.state.iter().map(|(open, _)| open.count_zeros() as usize).sum()
    }

    /// The Levenshtein distance (Myers 1999).
    pub fn edit_distance(&mut self, other: &[char]) -> usize {
        // One word of a column: where its values rise and fall, and the change handed to the next.
        let step = |(rise, fall): (u64, u64), mask: u64, (rise_in, fall_in): (u64, u64)| {
            let mask = mask | fall_in;
            let same = ((mask & rise).wrapping_add(rise) ^ rise) | mask | fall;
            let (across_rise, across_fall) = (fall | !(same | rise), same & rise);
            let (shifted_rise, shifted_fall) = (across_rise << 1 | rise_in, across_fall << 1 | fall_in);
            ((shifted_fall | !(same | shifted_rise), shifted_rise & same), (across_rise >> 63, across_fall >> 63))
        };
        self.state.clear();
        if self.words == 1 {
            let column = other.iter().fold((!0, 0), |column, &c| step(column, self.masks[self.start(c)], (1, 0)).0);
            self.state.push(column);
        } else {
            self.state.resize(self.words, (!0, 0));
            for &c in other {
                let (masks, mut carry) = (&self.masks[self.start(c)..], (1, 0));
                for (column, &mask) in self.state.iter_mut().zip(masks) {
                    (*column, carry) = step(*column, mask, carry);
                }
            }
        }
        let (mut rises, mut falls) = (0, 0);
        for (word, (rise, fall)) in self.state.iter().enumerate() {
            let used = low_bits(self.text.len() - word * 64);
            rises += (rise & used).count_ones() as usize;
            falls += (fall & used).count_ones() as usize;
        }
        other.len() + rises - falls
    }

    /// Jaro's matching characters and transpositions.
    pub fn jaro_counts(&mut self, other: &[char]) -> (usize, usize) {
        let reach = (self.text.len().max(other.len()) / 2).saturating_sub(1);
        if self.words == 1 && other.len() <= 64 {
            return self.short_jaro_counts(other, reach);
        }
        // Each word holds the matched positions of the pattern, then those of the other text.
        self.state.clear();
        self.state.resize(self.words.max(other.len().div_ceil(64)), (0, 0));
        for (at, &c) in other.iter().enumerate() {
            let (start, from, to) = (self.start(c), at.saturating_sub(reach), at + reach + 1);
            for word in from / 64..self.words.min(to.div_ceil(64)) {
                let window = low_bits(to - word * 64) & !low_bits(from.saturating_sub(word * 64));
                let free = self.masks[start + word] & window & !self.state[word].0;
                if free != 0 {
                    self.state[word].0 |= free.isolate_lowest_one();
                    self.state[at / 64].1 |= 1 << (at % 64);
                    break;
                }
            }
        }
        let words = || self.state.iter().enumerate();
        let ours = words().flat_map(|(word, matched)| ones(matched.0).map(move |bit| word * 64 + bit));
        let theirs = words().flat_map(|(word, matched)| ones(matched.1).map(move |bit| word * 64 + bit));
        self.count_transposed(other, ours.zip(theirs))
    }

    fn short_jaro_counts(&self, other: &[char], reach: usize) -> (usize, usize) {
        let (mut ours, mut theirs, mut window) = (0u64, 0u64, low_bits(reach + 1));
        for (at, &c) in other.iter().enumerate() {
            let free = self.masks[self.start(c)] & window & !ours;
            ours |= free.isolate_lowest_one();
            theirs |= u64::from(free != 0) << at;
            window = window << 1 | u64::from(at < reach);
        }
        self.count_transposed(other, ones(ours).zip(ones(theirs)))
    }

    fn count_transposed(&self, other: &[char], matched: impl Iterator<Item = (usize, usize)>) -> (usize, usize) {
        let (matches, misplaced) = matched.fold((0, 0), |(all, wrong), (ours, theirs)| {
            (all + 1, wrong + usize::from(self.text[ours] != other[theirs]))
        });
        (matches, misplaced / 2)
    }
}

/// A word with its lowest `count` bits set, or all of them.
pub(super) fn low_bits(count: usize) -> u64 {
    if count >= 64 { !0 } else { (1 << count) - 1 }
}

/// The positions of a word's set bits, lowest first.
pub(super) fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then_some(word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}
