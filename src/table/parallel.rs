//! Parallel work whose results and first error are the same at any number of threads.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::Result;

/// Works on the items in parallel, and gives the results or the first error in order.
///
/// There is one task for each thread. A thread that waits for Polars takes on other tasks meanwhile, and a task for
/// each item could nest until its stack overflowed.
pub fn in_turn<I: Send, T: Send>(
    items: impl ExactSizeIterator<Item = I> + Send,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (tasks, items) = (items.len().min(rayon::current_num_threads()), Mutex::new(Some(items.enumerate())));
    let items = || items.lock().unwrap_or_else(PoisonError::into_inner);
    let task = |_| {
        let next = std::iter::from_fn(|| items().as_mut()?.next());
        next.map(|(at, item)| (at, work(item).inspect_err(|_| *items() = None))).collect::<Vec<_>>()
    };
    let mut results: Vec<_> = (0..tasks).into_par_iter().flat_map_iter(task).collect();
    results.sort_unstable_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Collects parallel results so that the first error wins, whichever thread met one first.
pub fn in_order<T: Send>(results: impl ParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}

/// Writes each wave of items while the next is made, until one is empty.
pub fn overlapped<T: Send>(
    mut make: impl FnMut() -> Result<Vec<T>> + Send,
    mut write: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let mut wave = make()?;
    while !wave.is_empty() {
        let (written, next) = rayon::join(|| wave.into_iter().try_for_each(&mut write), &mut make);
        wave = written.and(next)?;
    }
    Ok(())
}
