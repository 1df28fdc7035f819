//! `--every` and `--cron`: one run after another, until a signal asks for the end.

use std::time::Duration;

use chrono::{DateTime, Local, SecondsFormat, TimeDelta};
use clap::Args;
use croner::Cron;
use onefold::{Result, Span, caught};

use super::log::Log;
use super::terminal;
use super::watch::{self, is_ending};

/// The clock is read anew this often, since it may be set, or the machine may sleep.
const TICK: Duration = Duration::from_millis(100);

#[derive(Args)]
#[command(next_help_heading = "Repeating")]
pub struct Schedule {
    /// Runs now, and then at this interval, such as 15m or 1h
    #[arg(long, value_name = "INTERVAL", value_parser = interval)]
    every: Option<TimeDelta>,
    /// Runs at these local times, such as '30 2 * * *'. TZ sets the zone
    #[arg(long, value_name = "PATTERN", conflicts_with = "every", value_parser = pattern)]
    cron: Option<Box<Cron>>,
}

fn interval(text: &str) -> Result<TimeDelta, String> {
    text.parse::<Span>()?
        .nanos()
        .map(TimeDelta::nanoseconds)
        .ok_or_else(|| "months differ in length; use --cron".to_owned())
}

fn pattern(text: &str) -> Result<Box<Cron>, String> {
    // The system would take a misspelt zone for UTC.
    let is_name = |zone: &String| zone.contains('/') && zone.starts_with(char::is_alphabetic) && !zone.contains(',');
    if let Some(zone) = std::env::var("TZ").ok().filter(|zone| is_name(zone) && zone.parse::<chrono_tz::Tz>().is_err())
    {
        return Err(format!("TZ names {zone}, which is no time zone"));
    }
    let cron: Cron = text.parse().map_err(|cause| format!("{cause}; write minute, hour, day, month and weekday"))?;
    cron.find_next_occurrence(&Local::now(), false).map_err(|_| "that time never comes".to_owned())?;
    Ok(Box::new(cron))
}

impl Schedule {
    pub fn is_set(&self) -> bool {
        self.every.is_some() || self.cron.is_some()
    }

    /// The first time that is still to come. Those that a long run has let pass are not made up for.
    fn next(&self, start: DateTime<Local>) -> Option<DateTime<Local>> {
        let now = Local::now();
        let Some(every) = self.every else { return self.cron.as_ref()?.find_next_occurrence(&now, false).ok() };
        let into_interval = (now - start).num_nanoseconds()?.rem_euclid(every.num_nanoseconds()?);
        now.checked_add_signed(every - TimeDelta::nanoseconds(into_interval))
    }

    /// A signal lets the run that is under way finish. A second one ends it at once, which spoils no output.
    pub fn repeat(&self, log: &Log, run: impl Fn() -> Result<()>) -> Result<()> {
        watch::be_patient();
        let start = Local::now();
        let mut due = if self.every.is_some() { Some(start) } else { self.next(start) };
        while let Some(time) = due.filter(|_| !is_ending()) {
            if time > start {
                let shown = time.to_rfc3339_opts(SecondsFormat::Secs, true);
                terminal::say(&format!("The next run is at {shown}."));
                log.scheduled(&shown);
            }
            while let Some(wait) = (time - Local::now()).to_std().ok().filter(|_| !is_ending()) {
                std::thread::sleep(wait.min(TICK));
            }
            if !is_ending()
                && let Err(error) = caught(&run)
            {
                terminal::error(&error);
                log.failed(&error);
            }
            due = self.next(start);
        }
        terminal::say("Stopped.");
        Ok(())
    }
}
