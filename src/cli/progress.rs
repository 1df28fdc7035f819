//! A bar for each step that is running, shown only on a terminal.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use onefold::{Event, printable};

/// Fine enough that the smallest share still counts.
const LENGTH: u64 = 1 << 40;

#[derive(Default)]
pub struct Bars {
    all: MultiProgress,
    running: Mutex<HashMap<String, ProgressBar>>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ")
}

impl Bars {
    pub fn show(&self, event: Event) {
        if self.all.is_hidden() {
            return;
        }
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            Event::Started { table, step } => {
                let bar = self.all.add(ProgressBar::new(LENGTH)).with_style(style("{spinner} {msg} {elapsed}"));
                bar.set_message(format!("{}: {step}", printable(table, 40)));
                bar.enable_steady_tick(Duration::from_millis(100));
                running.insert(table.to_owned(), bar);
            }
            Event::Advanced { table, share } => {
                let Some(bar) = running.get(table) else { return };
                if bar.position() == 0 {
                    bar.set_style(style("{spinner} {msg} [{bar:30}] {percent}% {elapsed}"));
                }
                bar.inc((share * LENGTH as f64) as u64);
            }
            Event::Finished { table } => running.remove(table).iter().for_each(ProgressBar::finish_and_clear),
            Event::Accounted { .. } => {}
        }
    }
}
