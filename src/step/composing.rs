//! NFC and NFKC, which leave most characters as they are. Only the stretches around the others are normalised.

use std::borrow::Cow;
use std::iter::once;
use std::sync::OnceLock;

use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick, is_nfkc_quick};

/// In place of a combining class, for a character that may change or join the one before it.
const UNSTABLE: u8 = u8::MAX;

/// By form and by block of 256 characters, each character's combining class. Filled as they are met.
static CLASSES: [[OnceLock<[u8; 256]>; 256]; 2] = [const { [const { OnceLock::new() }; 256] }; 2];

#[inline]
fn class_of(c: char, is_compatible: bool) -> u8 {
    let class = |code: usize| {
        let quick = |c: &char| if is_compatible { is_nfkc_quick(once(*c)) } else { is_nfc_quick(once(*c)) };
        char::from_u32(code as u32)
            .filter(|c| quick(c) == IsNormalized::Yes)
            .map_or(UNSTABLE, canonical_combining_class)
    };
    let code = c as usize;
    match CLASSES[usize::from(is_compatible)].get(code >> 8) {
        Some(block) => block.get_or_init(|| std::array::from_fn(|at| class(code & !255 | at)))[code & 255],
        None => class(code),
    }
}

/// NFKC if `is_compatible`, and else NFC.
pub fn composed(text: &str, is_compatible: bool) -> Cow<'_, str> {
    // A stretch starts at each stable character of class 0, since nothing reaches back across one.
    let (mut result, mut copied, mut start, mut last_class, mut is_normal) = (String::new(), 0, 0, 0, true);
    let classes = text.char_indices().map(|(at, c)| (at, class_of(c, is_compatible)));
    for (at, class) in classes.chain(once((text.len(), 0))) {
        if class != 0 {
            is_normal &= class != UNSTABLE && class >= last_class;
        } else if std::mem::replace(&mut is_normal, true) {
            start = at;
        } else {
            result.reserve(text.len() - copied);
            result.push_str(&text[copied..start]);
            let stretch = &text[start..at];
            if is_compatible {
                result.extend(stretch.nfkc())
            } else {
                result.extend(stretch.nfc())
            }
            (copied, start) = (at, at);
        }
        last_class = class;
    }
    if copied == 0 { text.into() } else { (result + &text[copied..]).into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretches_give_what_the_whole_text_gives() {
        let mut random = fastrand::Rng::with_seed(4);
        let usual: Vec<_> =
            "ae é\u{301}\u{323}\u{308}\u{345}กำ\u{e48}\u{e38}ﬁＡｶﾞ가\u{1100}\u{1161}\u{11a8}\u{212b}\u{f73}𝐀"
                .chars()
                .collect();
        for _ in 0..200_000 {
            let draw = |_| {
                if random.u8(..) < 40 { random.char('\u{80}'..'\u{3400}') } else { usual[random.usize(..usual.len())] }
            };
            let text: String = (0..6).map(draw).collect();
            assert_eq!(composed(&text, false), text.nfc().collect::<String>(), "{text:?}");
            assert_eq!(composed(&text, true), text.nfkc().collect::<String>(), "{text:?}");
        }
    }
}
