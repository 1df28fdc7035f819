use crate::workdir::{Workdir, input};

#[test]
fn by_default_every_row_of_both_sides_stays() {
    let dir = input("name\nAdulwit\nChinapas\nAdul\n").with("other.csv", "name\nad\nAdulwitC\nAC\n");
    let expected = "name,name_right,score\nAdulwit,AdulwitC,0.9333333333333333\nChinapas,,\nAdul,,\n,ad,\n,AC,\n";
    dir.steps(&["fuzzy_join: { table: other, key: name }"]).prints(expected);
    dir.run("match in.csv other.csv --key name").prints(expected);
}

#[test]
fn keep_chooses_among_the_pairs() {
    let dir = Workdir::new().with("l.csv", "l,a\n1,abcdx\n2,abcde\n3,\n").with("r.csv", "r,b\n1,abcde\n2,ABCDE\n3,\n");
    let pairs = |keep: &str| {
        let ran = dir.run(&format!("match l.csv r.csv --key a=b --how inner --keep {keep}")).ok();
        ran.stdout
            .lines()
            .skip(1)
            .map(|line| line.split(',').step_by(2).take(2).collect::<String>())
            .collect::<Vec<_>>()
    };
    assert_eq!(pairs("all"), ["11", "12", "21", "22"]);
    assert_eq!(pairs("best"), ["11", "21"]);
    assert_eq!(pairs("one_to_one"), ["12", "21"]);
}

#[test]
fn several_keys_score_by_their_mean_within_a_block() {
    let dir = input("a,b,c,score\nabcd,wxyz,1,9\nabcd,wxyz,2,9\n").with("other.csv", "a,b,c\nabcd,wxyq,2\n");
    dir.steps(&["fuzzy_join: { table: other, key: [a, b], by: c, how: inner }", "select: [c, score, match_score]"])
        .prints("c,score,match_score\n2,9,0.875\n");
}

#[test]
fn thai_vietnamese_and_chinese_compare_by_characters() {
    let dir = input("n\nNguyễn Văn Đức\nสมชาย ใจดี\n台北市信義區\n")
        .with("other.csv", "n\nnguyen  van duc\nสมชาย ใจดิ\n台北市信义區\n");
    let scores = |normalize: &str| {
        format!("fuzzy_join: {{ table: other, key: n, how: left, metric: levenshtein, normalize: {normalize} }}")
    };
    let rounded = "derive: { score: 'round(score, 2)' }";
    dir.steps(&[&scores("basic"), rounded, "select: score"]).prints("score\n\"\"\n0.9\n0.83\n");
    dir.steps(&[&scores("accents"), rounded, "select: score"]).prints("score\n1.0\n0.9\n0.83\n");
}

#[test]
fn a_key_past_the_limit_or_a_percentage_is_refused() {
    let dir = input(format!("n\nok\n{}\n", "x".repeat(10_001)));
    dir.run("match in.csv in.csv --key n").stops(&["line 3", "10000 characters"]);
    dir.run("match in.csv in.csv --key n --threshold 80").refuses(&["between 0 and 1"]);
}
