//! Parallel work whose results and first error are the same at any number of threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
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

/// For work that mostly waits: `most` items at a time, on threads of their own. Starts no more once one has failed.
pub fn at_once<'a, T: Sync, U: Send, E: Send>(
    items: &'a [T],
    most: usize,
    work: impl Fn(&'a T) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    let (next, done) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let worker = || {
        while let (at, Some(item)) = {
            let at = next.fetch_add(1, Relaxed);
            (at, items.get(at))
        } {
            let result = work(item).inspect_err(|_| next.store(items.len(), Relaxed));
            done.lock().unwrap_or_else(PoisonError::into_inner).push((at, result));
        }
    };
    std::thread::scope(|scope| (0..most.min(items.len())).for_each(|_| _ = scope.spawn(worker)));
    let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, result)| result).collect()
}
