//! Counting for 512 texts at once, one bit lane each.
//!
//! The code is plain bitwise arithmetic. [`with_best_vectors`] has it compiled once for each
//! instruction set, and chooses at run time.

use std::ops::{BitAnd, BitOr, BitXor, Range};

use super::pattern::low_bits;

pub(super) const LANES: usize = 512;

/// Rows are added this many at a time.
pub(super) const GROUP: usize = 8;

/// The numbers of as many rows, in 16 bits each. Taking them from whole words leaves the vector units to the adding.
pub(super) type Group = [u64; 2];

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Lanes([u64; LANES / 64]);

macro_rules! bitwise {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for word in 0..self.0.len() {
                    self.0[word] = self.0[word].$method(other.0[word]);
                }
                self
            }
        }
    )*};
}
bitwise!(BitAnd bitand, BitOr bitor, BitXor bitxor);

impl Lanes {
    pub const NONE: Self = Self([0; LANES / 64]);
    pub const ALL: Self = Self([!0; LANES / 64]);

    pub fn range(lanes: Range<usize>) -> Self {
        let below = |end: usize, word: usize| low_bits(end.saturating_sub(word * 64));
        Self(std::array::from_fn(|word| below(lanes.end, word) & !below(lanes.start, word)))
    }

    pub fn set(&mut self, lane: usize) {
        self.0[lane / 64] |= 1 << (lane % 64);
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        // One loop over the set lanes has one end to mispredict, where a loop for each word has eight.
        let mut words = self.0;
        let mut filled = words.iter().enumerate().fold(0u32, |filled, (at, &word)| filled | u32::from(word != 0) << at);
        while filled != 0 {
            let at = filled.trailing_zeros() as usize % words.len();
            visit(at * 64 + words[at].trailing_zeros() as usize);
            words[at] &= words[at].wrapping_sub(1);
            filled ^= u32::from(words[at] == 0) << at;
        }
    }
}

/// How many vectors one bitwise instruction takes.
#[derive(Clone, Copy)]
pub(super) enum Logic {
    Binary,
    #[cfg(target_arch = "x86_64")]
    Ternary,
}

impl Logic {
    /// Adds two rows to a digit, in the fewest instructions, and returns the carry.
    #[inline(always)]
    fn add(self, digit: &mut Lanes, a: Lanes, b: Lanes) -> Lanes {
        let either = match self {
            Self::Binary => a ^ b,
            #[cfg(target_arch = "x86_64")]
            Self::Ternary => a | b,
        };
        let carry = (a & b) | (either & *digit);
        *digit = *digit ^ (a ^ b);
        carry
    }
}

/// The lanes that are set in at least `least` of the chosen rows. Past 1,024, in at least 1,024.
#[inline(always)]
pub(super) fn at_least<const ROWS: usize>(least: usize, rows: &[Lanes; ROWS], chosen: &[Group], logic: Logic) -> Lanes {
    match least {
        0 => Lanes::ALL,
        1..=16 => overflowing::<ROWS, 4>(least, rows, chosen, logic),
        17..=64 => overflowing::<ROWS, 6>(least, rows, chosen, logic),
        _ => overflowing::<ROWS, 10>(least.min(1 << 10), rows, chosen, logic),
    }
}

/// Starts a counter of `BITS` bits in each lane `least` short of overflowing, and adds the rows
/// through carry-save adders.
#[inline(always)]
fn overflowing<const ROWS: usize, const BITS: usize>(
    least: usize,
    rows: &[Lanes; ROWS],
    chosen: &[Group],
    logic: Logic,
) -> Lanes {
    let start = (1 << BITS) - least;
    let mut digits = [Lanes::NONE; BITS];
    for (bit, digit) in digits.iter_mut().enumerate() {
        *digit = Lanes([(start as u64 >> bit & 1).wrapping_neg(); LANES / 64]);
    }
    let mut overflowed = Lanes::NONE;
    for group in chosen {
        let mut fours = [Lanes::NONE; 2];
        for (half, four) in fours.iter_mut().enumerate() {
            let row = |at: usize| (group[half] >> (16 * at)) as usize % ROWS;
            let first = logic.add(&mut digits[0], rows[row(0)], rows[row(1)]);
            let second = logic.add(&mut digits[0], rows[row(2)], rows[row(3)]);
            *four = logic.add(&mut digits[1], first, second);
        }
        let mut carry = logic.add(&mut digits[2], fours[0], fours[1]);
        for digit in &mut digits[3..] {
            (*digit, carry) = (*digit ^ carry, *digit & carry);
        }
        overflowed = overflowed | carry;
    }
    overflowed
}

/// Runs `work`, which must be `#[inline(always)]`, with the widest vectors that this CPU has.
/// NEON needs no choosing: every 64-bit Arm has it.
#[inline(always)]
#[allow(unsafe_code)]
pub(super) fn with_best_vectors<T>(work: impl FnOnce(Logic) -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,popcnt")]
        fn avx512<T>(work: impl FnOnce(Logic) -> T) -> T {
            work(Logic::Ternary)
        }
        #[target_feature(enable = "avx2,popcnt")]
        fn avx2<T>(work: impl FnOnce(Logic) -> T) -> T {
            work(Logic::Binary)
        }
        static MAY_USE_AVX512: std::sync::LazyLock<bool> =
            std::sync::LazyLock::new(|| std::env::var_os("ONEFOLD_NO_AVX512").is_none());
        if is_x86_feature_detected!("popcnt") {
            if is_x86_feature_detected!("avx512f") && *MAY_USE_AVX512 {
                // SAFETY: the CPU has both features.
                return unsafe { avx512(work) };
            }
            if is_x86_feature_detected!("avx2") {
                // SAFETY: the CPU has both features.
                return unsafe { avx2(work) };
            }
        }
    }
    work(Logic::Binary)
}
