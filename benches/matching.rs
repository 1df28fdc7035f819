//! The matcher: all pairs against the index, and one thread against all.

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use onefold::matching::{Keep, Matcher, Metric, Records};

/// Made-up names of two words. A third of the right side are the left side's, with a letter dropped.
fn names(count: usize) -> (Vec<String>, Vec<String>) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = || -> String {
        let syllables = random.usize(2..5);
        (0..2 * syllables)
            .filter_map(|at| random.choice(if at % 2 == 0 { &b"bcdfghjklmnprstvw"[..] } else { b"aeiou" }))
            .map(|&byte| char::from(byte))
            .collect()
    };
    let mut name = || format!("{} {}", word(), word());
    let left: Vec<_> = (0..count).map(|_| name()).collect();
    let right = left
        .iter()
        .enumerate()
        .map(|(at, ours)| if at % 3 == 0 { format!("{}{}", &ours[..2], &ours[3..]) } else { name() })
        .collect();
    (left, right)
}

fn records(names: &[String]) -> Records<'_> {
    Records::of(names.iter().map(String::as_str))
}

fn all_pairs_against_index(criterion: &mut Criterion) {
    let (left, right) = names(2_000);
    let (left, right) = (records(&left), records(&right));
    let mut group = criterion.benchmark_group("2,000 by 2,000");
    group.sample_size(10);
    for (metric, threshold) in [(Metric::Indel, 0.8), (Metric::Levenshtein, 0.8), (Metric::JaroWinkler, 0.93)] {
        let (matcher, metric) = (Matcher { metric, threshold, ..Matcher::default() }, format!("{metric:?}"));
        group.bench_function(BenchmarkId::new("all pairs", &metric), |timer| {
            timer.iter(|| matcher.join_all_pairs(&left, &right, Keep::All))
        });
        group.bench_function(BenchmarkId::new("indexed", &metric), |timer| {
            timer.iter(|| matcher.join(&left, &right, Keep::All, &|_| ()))
        });
    }
}

fn one_thread_against_all(criterion: &mut Criterion) {
    let (left, right) = names(100_000);
    let (left, right) = (records(&left), records(&right));
    let mut group = criterion.benchmark_group("100,000 by 100,000");
    group.sample_size(10);
    for (name, threads) in [("one thread", 1), ("all threads", 0)] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a thread pool");
        group.bench_function(name, |timer| {
            timer.iter(|| pool.install(|| Matcher::default().join(&left, &right, Keep::All, &|_| ())))
        });
    }
}

criterion_group!(benches, all_pairs_against_index, one_thread_against_all);
criterion_main!(benches);
