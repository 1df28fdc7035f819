use super::*;

/// Columns from lines of comma-separated cells.
fn columns<'a>(names: &[&'a str], lines: &[&'a str]) -> Vec<Column<'a>> {
    let column = |(at, name): (usize, &&'a str)| {
        let values: Vec<_> = lines.iter().map(|line| line.split(',').nth(at).filter(|cell| !cell.is_empty())).collect();
        Column { name, kind: Kind::of(&values), values }
    };
    names.iter().enumerate().map(column).collect()
}

fn unconstrained(rows: usize) -> Constraints {
    Constraints { exclusive: vec![0; rows], ..Constraints::default() }
}

const NAMES: [&str; 6] = ["given", "family", "street", "city", "born", "phone"];

/// Made-up people, a fifth of them in the household of the one before, each listed up to three times.
fn people(count: usize, most_listings: usize) -> (Vec<String>, Vec<usize>) {
    let mut random = fastrand::Rng::with_seed(11);
    let word = |random: &mut fastrand::Rng, vocabulary: u64| {
        let mut letters = fastrand::Rng::with_seed(vocabulary * 1000 + random.u64(..vocabulary));
        (0..letters.usize(5..9)).map(|_| letters.lowercase()).collect::<String>()
    };
    let (mut lines, mut truth, mut home) = (Vec::new(), Vec::new(), Vec::new());
    for person in 0..count {
        if person == 0 || random.u8(..5) > 0 {
            home = vec![
                word(&mut random, 900),
                format!("{} {} road", random.u16(1..300), word(&mut random, 800)),
                word(&mut random, 60),
            ];
        }
        let born = format!("{}-{:02}-{:02}", random.u16(1940..2005), random.u8(1..13), random.u8(1..29));
        let cells =
            [vec![word(&mut random, 400)], home.clone(), vec![born, format!("555-{:07}", random.u32(..10_000_000))]]
                .concat();
        for _ in 0..random.usize(1..=most_listings) {
            let mut spoil = |(at, cell): (usize, &String)| match random.u8(..10) {
                0 | 1 if at >= 4 => String::new(),
                0 | 1 => format!("{}{}", &cell[..cell.len() - 2], &cell[cell.len() - 1..]),
                _ => cell.clone(),
            };
            lines.push(cells.iter().enumerate().map(&mut spoil).collect::<Vec<_>>().join(","));
            truth.push(person);
        }
    }
    (lines, truth)
}

fn resolve_lines(lines: &[String], pinned: Option<Model>) -> (Clusters, Model) {
    let lines: Vec<_> = lines.iter().map(String::as_str).collect();
    resolve(&columns(&NAMES, &lines), &unconstrained(lines.len()), pinned, &|_| ())
}

/// How many neighbouring rows are wrongly together or apart.
fn mistakes(firsts: &[u32], truth: &[usize]) -> usize {
    (1..truth.len()).filter(|&row| (firsts[row] == firsts[row - 1]) != (truth[row] == truth[row - 1])).count()
}

#[test]
fn a_family_at_one_address_is_several_people() {
    let (lines, truth) = people(1500, 3);
    assert!(mistakes(&resolve_lines(&lines, None).0.firsts, &truth) < lines.len() / 200);
}

#[test]
fn a_list_without_duplicates_gives_no_merges() {
    let (mut lines, _) = people(1500, 1);
    // Nothing here tells two namesakes in one household from one person.
    lines.dedup_by_key(|line| line.split(',').next().unwrap().to_owned());
    let firsts = resolve_lines(&lines, None).0.firsts;
    let merged: Vec<_> = firsts
        .iter()
        .enumerate()
        .filter(|(row, first)| *row != **first as usize)
        .map(|(row, &first)| (&lines[first as usize], &lines[row]))
        .collect();
    assert!(merged.is_empty(), "{merged:#?}");
}

#[test]
fn ten_rows_give_a_sensible_answer() {
    let lines = [
        "Ana Duarte,ana.duarte@example.com,Porto",
        "Ana Duart,ana.duarte@example.com,Porto",
        "Ben Okafor,ben@example.org,Lagos",
        "Okafor Ben,,Lagos",
        "Rui Duarte,rui@example.net,Porto",
        "Mei Chen,mei.chen@example.com,Taipei",
        "Mei Chen,mei.chen@example.com,",
        "Olga Lind,olga@example.com,Malmö",
        "Tariq Aziz,,Lagos",
        "Zoë Müller,zoe@example.org,Zürich",
    ];
    let (clusters, _) = resolve(&columns(&["name", "email", "city"], &lines), &unconstrained(10), None, &|_| ());
    assert_eq!(clusters.firsts, [0, 0, 2, 2, 4, 5, 5, 7, 8, 9]);
}

#[test]
fn two_records_merge_only_if_they_agree() {
    let firsts = |lines: &[&str]| {
        resolve(&columns(&["name", "city"], lines), &unconstrained(lines.len()), None, &|_| ()).0.firsts
    };
    assert_eq!(firsts(&["Ana Duarte,Porto", "DUARTE ANA,Porto"]), [0, 0]);
    assert_eq!(firsts(&["Ana Duarte,Porto", "Ben Okafor,Porto"]), [0, 1]);
    assert_eq!(firsts(&["Ana Duarte,", "Ben Okafor,Lagos", "DUARTE ANA,Porto", "Ben Okafr,Lagos"]), [0, 1, 0, 1]);
    assert!(firsts(&[]).is_empty());
}

#[test]
fn identical_records_are_one_unless_a_constraint_parts_them() {
    let columns = columns(&["name"], &["x", "x", "x", "y", "", ""]);
    let firsts = |constraints: Constraints| resolve(&columns, &constraints, None, &|_| ()).0.firsts;
    assert_eq!(firsts(unconstrained(6)), [0, 0, 0, 3, 4, 5]);
    assert_eq!(firsts(Constraints { exclusive: vec![1, 1, 2, 2, 0, 0], ..Constraints::default() }), [0, 1, 0, 3, 4, 5]);
    assert_eq!(
        firsts(Constraints { different: vec![(0, 1)], same: vec![(4, 5)], ..unconstrained(6) }),
        [0, 1, 0, 3, 4, 4]
    );
}

#[test]
fn a_model_decides_the_same_after_a_trip_through_a_file() {
    let (lines, _) = people(400, 3);
    let (learned, model) = resolve_lines(&lines, None);
    let (pinned, _) =
        resolve_lines(&lines, Some(serde_json::from_str(&serde_json::to_string(&model).unwrap()).unwrap()));
    assert_eq!((pinned.firsts, pinned.scores), (learned.firsts, learned.scores));
}

#[test]
fn a_pair_is_judged_the_same_in_any_batch() {
    let (lines, _) = people(400, 3);
    let (_, model) = resolve_lines(&lines, None);
    let lines: Vec<_> = lines.iter().map(String::as_str).collect();
    let pairs: Vec<_> = (0..50).map(|row| (row, row + 1)).collect();
    for (judged, pair) in model.judge(&columns(&NAMES, &lines), &pairs).into_iter().zip(lines.windows(2)) {
        assert_eq!(model.judge(&columns(&NAMES, pair), &[(0, 1)]), [judged]);
    }
}

#[test]
fn a_value_that_many_rows_share_gives_few_candidates() {
    let lines: Vec<_> = (0..30_000).map(|row| format!("walk in,{}", row * 7919 % 1_000_003)).collect();
    let lines: Vec<_> = lines.iter().map(String::as_str).collect();
    let constraints = unconstrained(lines.len());
    let data = Data::new(Model::blank(&columns(&["name", "code"], &lines)).0, &constraints);
    assert!(candidates::find(&data).len() < 30 * lines.len());
}

#[test]
fn kinds_are_told_from_the_values() {
    let cases = [
        ("Ana Duarte", Kind::Name),
        ("ana@example.com", Kind::Email),
        ("+66 81 234 5678", Kind::Phone),
        ("2024-01-31", Kind::Date),
        ("2024-01-31T10:15:42", Kind::Ignore),
        ("19.99", Kind::Number),
        ("13.7563", Kind::Coordinate),
        ("SW1P 3JR", Kind::Code),
        ("A wall mount for flat screens of up to 46 inches", Kind::Text),
    ];
    for (value, kind) in cases {
        assert_eq!(Kind::of(&[Some(value), None]), kind, "{value}");
    }
}
