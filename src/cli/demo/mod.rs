//! The built-in examples.

mod customers;

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use onefold::{Error, Job, ReportOptions, Result, RunOptions};

use super::args::{Example, Running};
use super::terminal;

macro_rules! coffee_shop {
    ($($name:literal),*) => {
        vec![$(($name, include_str!(concat!("../../../examples/coffee-shop/", $name)).to_owned())),*]
    };
}

pub fn run(example: Example, mut options: RunOptions, running: &Running) -> Result<()> {
    let files = match example {
        Example::Customers => customers::files(),
        Example::CoffeeShop => coffee_shop!("job.yaml", "orders.csv", "customers.csv", "menu.csv"),
    };
    let unwritable = |cause: std::io::Error| {
        Error::data(format!("cannot write the example: {cause}")).remedy("run this in a folder that you can write to")
    };
    let folder = new_folder().map_err(unwritable)?;
    files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text)).map_err(unwritable)?;
    let path = folder.join("job.yaml");
    let job = Job::load(&path, &Default::default())?;
    let report = running.report.clone().unwrap_or_else(|| folder.join("report.html"));
    options.report = Some(ReportOptions { path: report.clone(), hides_samples: running.no_samples });
    terminal::summary(&onefold::run(&job, &options)?, running.json);
    let options = &RunOptions { report: None, ..options };
    match example {
        Example::Customers => customers::show_merge(&job, options)?,
        Example::CoffeeShop => {
            let sales = onefold::preview(&job, "by_item", options)?.collect()?;
            let headings = sales.get_column_names().into_iter().map(|name| name.to_string()).collect();
            terminal::say(&format!("\n{}", terminal::grid(headings, terminal::cells(&sales)?, |column| column > 0)));
        }
    }
    terminal::say(&format!("\nOpen {} to see the run.", report.display()));
    terminal::say(&format!("The job is {0}. Change it, and run it again with: onefold run {0}", path.display()));
    Ok(())
}

/// `onefold-demo`, with a number if that is taken.
fn new_folder() -> std::io::Result<PathBuf> {
    let mut folder = PathBuf::from("onefold-demo");
    for nth in 2.. {
        match fs::create_dir(&folder) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => folder = format!("onefold-demo-{nth}").into(),
            made => return made.map(|()| folder),
        }
    }
    Ok(folder)
}
