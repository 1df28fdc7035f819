//! Runs a job file as a program of one's own would, for `race.py --via library`.

fn main() -> onefold::Result<()> {
    let path = std::env::args_os().nth(1).ok_or_else(|| onefold::Error::job("name a job file"))?;
    let job = onefold::Job::load(path, &Default::default())?;
    onefold::run(&job, &Default::default()).map(drop)
}
