//! A thread that ends the process tidily on a signal, and before it runs out of memory.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use indicatif::HumanBytes;
use onefold::{Error, Event, Temporary};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::terminal;

/// Memory fills at a few gigabytes a second.
const TICK: Duration = Duration::from_millis(10);

/// A budget below this only says how soon to spill, since the program and its buffers need some room in any case.
const LEAST_CEILING_BYTES: u64 = 768 << 20;

static IS_PATIENT: AtomicBool = AtomicBool::new(false);
static IS_ENDING: AtomicBool = AtomicBool::new(false);

/// Each table that is being worked on, with its step.
static STEPS: Mutex<Vec<(String, String)>> = Mutex::new(Vec::new());

/// From now on the first signal only sets [`is_ending`].
pub fn be_patient() {
    IS_PATIENT.store(true, Relaxed);
}

pub fn is_ending() -> bool {
    IS_ENDING.load(Relaxed)
}

pub fn note(event: Event) {
    let steps = || STEPS.lock().unwrap_or_else(PoisonError::into_inner);
    match event {
        Event::Started { table, step } => steps().push((table.to_owned(), step.to_owned())),
        Event::Finished { table } => steps().retain(|(ours, _)| ours != table),
        Event::Advanced { .. } | Event::Accounted { .. } => {}
    }
}

pub fn start(stated_bytes: Option<usize>) {
    let heard = Arc::new(AtomicUsize::new(0));
    for signal in [SIGINT, SIGTERM] {
        _ = flag::register_usize(signal, heard.clone(), signal as usize);
    }
    // A file past its size limit then fails like one on a full disk, instead of ending the process.
    #[cfg(unix)]
    let _ = flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
    std::thread::spawn(move || {
        let of_machine = onefold::polars::polars_utils::sys::total_memory() / 100 * 92;
        let of_budget = stated_bytes.map(|bytes| (bytes as u64).saturating_add(bytes as u64 / 2));
        let of_budget = of_budget.map(|bytes| bytes.max(LEAST_CEILING_BYTES)).filter(|&bytes| bytes < of_machine);
        loop {
            std::thread::sleep(TICK);
            match heard.swap(0, Relaxed) {
                0 => {}
                _ if IS_PATIENT.load(Relaxed) && !IS_ENDING.swap(true, Relaxed) => {
                    terminal::say("Stopping once no run is under way. Signal again to stop now.");
                }
                signal => end(|| _ = signal_hook::low_level::emulate_default_handler(signal as i32)),
            }
            let ceiling = of_budget.unwrap_or(of_machine);
            if held_bytes().is_some_and(|held| held > ceiling / 3 * 2) {
                // SAFETY: it only gives free memory back to the system, and any thread may call it.
                unsafe { libmimalloc_sys::mi_arenas_purge() };
            }
            if let Some(held) = held_bytes().filter(|&held| held > ceiling) {
                end(|| terminal::error(&out_of_memory(held, of_budget.is_some())));
            }
        }
    });
}

/// The files stay held, so the other threads publish nothing more.
fn end(last_act: impl FnOnce()) -> ! {
    let mut files = Temporary::hold();
    files.remove_all();
    last_act();
    std::process::exit(1)
}

/// Without mapped files, which the system can take back. Known on Linux, where the kernel kills for it.
fn held_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: u64 = status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}

fn out_of_memory(held_bytes: u64, is_past_budget: bool) -> Error {
    let steps = STEPS.lock().unwrap_or_else(PoisonError::into_inner);
    let steps: Vec<_> = steps.iter().map(|(table, step)| format!("`{table}`, {step}")).collect();
    let place = if steps.is_empty() { "the run".to_owned() } else { steps.join(" and ") };
    let (limit, remedy) =
        if is_past_budget { ("--memory", "raise --memory") } else { ("the machine", "use a larger machine") };
    Error::data(format!("{place}: stopped at {} of memory, more than {limit} allows", HumanBytes(held_bytes)))
        .remedy(format!("some steps hold all of their rows: `filter` or `select` first, split the input, or {remedy}"))
}
