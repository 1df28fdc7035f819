use fastrand::Rng;

use super::Metric::*;
use super::*;

const METRICS: [Metric; 7] = [Indel, Levenshtein, Damerau, JaroWinkler, Dice, TokenSort, Difflib];
const ALPHABETS: [&str; 5] = ["ab", "abcde ", "etaoinshrdlu cmfwEA", "กขคงนมา่้ำ ", "王李张明华伟小 ễệđ😀"];

/// Texts that are mostly small edits of each other, so that many scores fall near any threshold.
fn texts(rng: &mut Rng, count: usize, longest: usize) -> Vec<Option<String>> {
    let alphabet: Vec<char> = ALPHABETS[rng.usize(..ALPHABETS.len())].chars().collect();
    let letter = |rng: &mut Rng| alphabet[rng.usize(..alphabet.len())];
    let stems: Vec<Vec<char>> =
        (0..count / 8 + 1).map(|_| (0..rng.usize(..=longest)).map(|_| letter(rng)).collect()).collect();
    let mistyped = |rng: &mut Rng| {
        let mut text = stems[rng.usize(..stems.len())].clone();
        for _ in 0..rng.usize(..=text.len() / 3 + 1) {
            let at = rng.usize(..=text.len());
            match rng.u8(..4) {
                0 if at < text.len() => drop(text.remove(at)),
                1 if at < text.len() => text[at] = letter(rng),
                2 if at + 1 < text.len() => text.swap(at, at + 1),
                _ => text.insert(at, letter(rng)),
            }
        }
        String::from_iter(text)
    };
    (0..count).map(|_| (rng.u8(..20) > 0).then(|| mistyped(rng))).collect()
}

fn assert_exact(seed: u64, rows: (usize, usize), longest: usize, key_count: usize, block_count: u32) {
    let rng = &mut Rng::with_seed(seed);
    let all = rows.0 + rows.1;
    let keys: Vec<_> = (0..key_count).map(|_| texts(rng, all, longest)).collect();
    let blocks: Vec<_> = (0..all).map(|_| (rng.u8(..30) > 0).then(|| rng.u32(..block_count))).collect();
    let side = |rows: std::ops::Range<usize>| Records {
        keys: keys.iter().map(|key| key[rows.clone()].iter().map(Option::as_deref).collect()).collect(),
        blocks: blocks[rows].to_vec(),
    };
    let (left, right) = (side(0..rows.0), side(rows.0..all));
    for metric in METRICS {
        let threshold = [0.0, 0.3, 0.5, 0.6, 2.0 / 3.0, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0][rng.usize(..12)];
        let normalize = [Normalize::None, Normalize::Basic, Normalize::Accents][rng.usize(..3)];
        let keep = [Keep::All, Keep::All, Keep::Best, Keep::OneToOne][rng.usize(..4)];
        let matcher = Matcher { metric, threshold, normalize };
        let (fast, plain) = (matcher.join(&left, &right, keep, &|_| ()), matcher.join_all_pairs(&left, &right, keep));
        let first_difference = fast.iter().zip(&plain).find(|(fast, plain)| fast != plain);
        assert!(
            fast == plain,
            "seed {seed}, {matcher:?}, {keep:?}: {} and {} pairs, {first_difference:?}",
            fast.len(),
            plain.len()
        );
    }
}

#[test]
fn short_texts_match_as_all_pairs_do() {
    (0..150).for_each(|seed| assert_exact(seed, (60, 70), 3 + seed as usize % 25, 1, 1));
}

#[test]
fn texts_of_several_words_match_as_all_pairs_do() {
    (0..30).for_each(|seed| assert_exact(seed, (16, 16), 70 + 10 * seed as usize, 1, 1));
    (0..3).for_each(|seed| assert_exact(seed, (4, 4), 2500, 1, 1));
}

#[test]
fn several_tiles_and_batches_match_as_all_pairs_do() {
    (0..4).for_each(|seed| assert_exact(seed, (100, 2200), 14, 1, 1 + seed as u32));
    assert_exact(4, (4000, 40), 7, 1, 1);
}

#[test]
fn several_keys_and_blocks_match_as_all_pairs_do() {
    (0..120)
        .for_each(|seed| assert_exact(seed, (70, 60), 2 + seed as usize % 11, seed as usize % 4, 1 + seed as u32 % 3));
}

fn score(metric: Metric, left: &str, right: &str) -> f64 {
    let matcher = Matcher { metric, threshold: 0.0, normalize: Normalize::Basic };
    matcher.join(&Records::of([left]), &Records::of([right]), Keep::All, &|_| ())[0].score
}

#[test]
fn scores_count_characters_and_not_bytes() {
    assert_eq!(score(Levenshtein, "สมชาย", "สมชัย"), 0.8);
    assert_eq!(score(Indel, "王小明", "王晓明"), 2.0 / 3.0);
    assert_eq!(score(Dice, "北京大学", "北京大厦"), 2.0 / 3.0);
    assert_eq!(score(TokenSort, "Văn An Nguyễn", "NGUYỄN Văn An"), 1.0);
}

#[test]
fn difflib_gives_the_ratios_that_python_gives() {
    let (long, other) = ("the quick brown fox ".repeat(12), "the quack brown box ".repeat(12));
    assert_eq!(score(Difflib, "tide", "diet"), 0.25);
    assert_eq!(score(Difflib, "diet", "tide"), 0.5);
    assert_eq!(score(Difflib, "abcabba", "cbabac"), 6.0 / 13.0);
    assert_eq!(score(Difflib, &long, &other), 12.0 / 478.0);
}

fn entities(texts: &[&str], exclusive: &[u64]) -> Vec<u32> {
    let matcher = Matcher { metric: Metric::Indel, threshold: 0.8, normalize: Normalize::Basic };
    let constraints = Constraints { exclusive: exclusive.to_vec(), ..Constraints::default() };
    cluster(&[matcher.link(&Records::of(texts.iter().copied()), &|_| ())], &constraints).firsts
}

#[test]
fn matching_rows_share_an_entity() {
    assert_eq!(entities(&["ann lee", "bob", "ann leee", "Ann Lee", "", "", "bob"], &[0; 7]), [0, 1, 0, 0, 4, 5, 1]);
}

#[test]
fn exclusive_rows_stay_apart_and_the_best_score_wins() {
    assert_eq!(entities(&["jonathon", "jonathan", "jonathan", "jonathann"], &[1, 1, 2, 2]), [0, 1, 1, 0]);
    assert_eq!(entities(&["ann"; 5], &[1, 1, 2, 2, 0]), [0, 1, 0, 1, 0]);
}

#[test]
fn a_value_in_many_rows_is_not_compared_with_itself_row_by_row() {
    let rows = 200_000;
    let exclusive: Vec<u64> = (0..rows).map(|row| if row < rows / 2 { 1 } else { 2 }).collect();
    let expected: Vec<u32> = (0..rows).map(|row| row % (rows / 2)).collect();
    assert!(entities(&vec!["same"; rows as usize], &exclusive) == expected);
}
