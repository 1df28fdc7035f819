//! The decimal marks in a column of a sheet.
//!
//! Number cells become text with a point, which says nothing of how its text cells were typed.

use crate::Mark;
use crate::table::Convention;
use crate::value::{Amount, Reading};

#[derive(Debug, Clone, Copy, Default)]
pub struct Marks {
    /// Some number cell has a fraction.
    pub has_fractions: bool,
    /// Some text cell is such as `1.250`.
    pub has_open_text: bool,
    /// The marks that text cells have shown.
    shown: [bool; 2],
}

impl Marks {
    #[inline]
    pub fn add_text(&mut self, text: &str) {
        if text.bytes().any(|byte| byte == b'.' || byte == b',') {
            match Amount::parse(text) {
                Some(Amount { reading: Reading::Sure(_, Some(mark)), .. }) => self.shown[mark as usize] = true,
                Some(Amount { reading: Reading::Unsure(..), .. }) => self.has_open_text = true,
                _ => {}
            }
        }
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            has_fractions: self.has_fractions || other.has_fractions,
            has_open_text: self.has_open_text || other.has_open_text,
            shown: [0, 1].map(|at| self.shown[at] || other.shown[at]),
        }
    }

    pub fn convention(self) -> Convention {
        let [has_points, has_commas] = self.shown;
        let is_pointed = !has_commas && (has_points || !self.has_open_text);
        Convention {
            decimal: (self.has_fractions && is_pointed).then_some(Mark::Point),
            is_mixed: self.has_fractions && !is_pointed,
            points_may_group: true,
            ..Convention::default()
        }
    }
}
