//! What a run has used of the machine.

use serde::{Deserialize, Serialize};

/// The CPU time and the memory are those of the whole process, where the system tells them.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub threads: usize,
    pub memory_budget_bytes: usize,
    pub cpu_seconds: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
}

impl Usage {
    pub(super) fn so_far(memory_budget_bytes: usize) -> Self {
        let (cpu_seconds, peak_memory_bytes) = of_process().unzip();
        Self { threads: rayon::current_num_threads(), memory_budget_bytes, cpu_seconds, peak_memory_bytes }
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn of_process() -> Option<(f64, u64)> {
    let mut usage = std::mem::MaybeUninit::<libc::rusage>::uninit();
    // SAFETY: the call fills the whole struct when it returns 0.
    let usage = unsafe { (libc::getrusage(libc::RUSAGE_SELF, usage.as_mut_ptr()) == 0).then(|| usage.assume_init())? };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let unit = if cfg!(target_vendor = "apple") { 1 } else { 1024 };
    Some((seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss as u64 * unit))
}

#[cfg(not(unix))]
fn of_process() -> Option<(f64, u64)> {
    None
}
