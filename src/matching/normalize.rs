//! The form in which texts are compared.

use std::borrow::Cow;

use caseless::Caseless;
use schemars::JsonSchema;
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

/// Which differences between texts are ignored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Normalize {
    /// Texts are compared as written.
    None,
    /// Unicode form, letter case, and repeated, outer or invisible spaces.
    #[default]
    Basic,
    /// Also the accents of Latin and Greek letters. Thai vowels and tones are letters, and stay.
    Accents,
}

impl Normalize {
    /// The text to compare, which is empty for a blank.
    pub fn apply(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::None if text.trim().is_empty() => Cow::Borrowed(""),
            Self::None => Cow::Borrowed(text),
            _ if is_normal_ascii(text) => Cow::Borrowed(text),
            _ if text.is_ascii() => single_spaced(text.chars().map(|c| c.to_ascii_lowercase())).into(),
            Self::Basic => rejoin_sara_am(single_spaced(folded(text).nfkc())).into(),
            Self::Accents => rejoin_sara_am(single_spaced(unaccented(folded(text)).nfkc())).into(),
        }
    }
}

fn is_normal_ascii(text: &str) -> bool {
    let mut previous = b' ';
    text.bytes().all(|byte| {
        let after_space = std::mem::replace(&mut previous, byte) == b' ';
        (byte.is_ascii_graphic() && !byte.is_ascii_uppercase()) || (byte == b' ' && !after_space)
    }) && previous != b' '
}

fn folded(text: &str) -> impl Iterator<Item = char> {
    let invisible = |c: &char| matches!(c, '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}');
    text.chars().filter(move |c| !invisible(c)).nfkd().default_case_fold()
}

fn unaccented(text: impl Iterator<Item = char>) -> impl Iterator<Item = char> {
    let mut base = ' ';
    text.nfd().filter_map(move |c| match c {
        '\u{300}'..='\u{36f}' => (base >= '\u{400}').then_some(c),
        _ => {
            // Unicode has no decomposition for letters with a stroke.
            base = match c {
                'đ' | 'ð' => 'd',
                'ħ' => 'h',
                'ı' => 'i',
                'ł' => 'l',
                'ø' => 'o',
                other => other,
            };
            Some(base)
        }
    })
}

fn single_spaced(text: impl Iterator<Item = char>) -> String {
    let mut spaced = String::with_capacity(text.size_hint().0);
    let mut gap = false;
    for c in text {
        if c.is_whitespace() {
            gap = !spaced.is_empty();
        } else {
            if std::mem::take(&mut gap) {
                spaced.push(' ');
            }
            spaced.push(c);
        }
    }
    spaced
}

/// NFKC splits the Thai and Lao vowel AM in two, which would make one typo count twice. People also
/// type it in two parts, with the tone mark in between.
fn rejoin_sara_am(mut text: String) -> String {
    let scripts = [
        ('\u{e4d}', '\u{e32}', '\u{e33}', '\u{e48}'..='\u{e4b}'),
        ('\u{ecd}', '\u{eb2}', '\u{eb3}', '\u{ec8}'..='\u{ecb}'),
    ];
    for (ring, aa, am, tones) in scripts {
        if text.contains(ring) {
            text = text.replace(&format!("{ring}{aa}"), &am.to_string());
            for tone in tones {
                text = text.replace(&format!("{ring}{tone}{aa}"), &format!("{tone}{am}"));
            }
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::Normalize::{self, Accents, Basic};

    #[test]
    fn form_case_and_spaces_are_ignored() {
        assert_eq!(Basic.apply("  Ann\t LEE "), "ann lee");
        assert_eq!(Basic.apply("NGUYE\u{302}\u{303}N\u{a0}Văn"), "nguyễn văn");
        assert_eq!(Basic.apply("ＡＢＣ　有限公司"), "abc 有限公司");
        assert_eq!(Basic.apply("Straße"), Basic.apply("STRASSE"));
        assert_eq!(Basic.apply("สม\u{200b}ชาย"), "สมชาย");
        assert_eq!(Normalize::None.apply(" Ann "), " Ann ");
        assert_eq!(Normalize::None.apply(" \t"), "");
    }

    #[test]
    fn thai_am_is_one_character_however_it_was_typed() {
        for typed in ["น\u{e49}\u{e33}", "น\u{e49}\u{e4d}\u{e32}", "น\u{e4d}\u{e49}\u{e32}"] {
            assert_eq!(Basic.apply(typed), "น\u{e49}\u{e33}");
        }
    }

    #[test]
    fn accents_go_but_letters_of_other_scripts_stay() {
        assert_eq!(Accents.apply("Đặng Thị Hường"), "dang thi huong");
        assert_eq!(Accents.apply("Łódź Søren"), "lodz soren");
        for text in ["ข้าวที่นี่", "がぎ", "한국", "йод"] {
            assert_eq!(Accents.apply(text), text);
        }
    }
}
