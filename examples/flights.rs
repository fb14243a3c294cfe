//! Counts flights and their delays by airport and hour, from departures that come out of order.
//! With `--query sessions`, it finds each carrier's busy spells instead. Both are in `src/queries.rs`.
//!
//! ```text
//! cargo run --release --example flights
//! cargo run --release --example flights -- --out out --checkpoints checkpoints --rate 500
//! ```
//!
//! Kill the second at any moment and start it again, with any `--parallelism`: `out` ends up with
//! each row exactly once.

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::Parser;
use postroom::{BoxError, Job, Route, Stream};
use postroom_examples::{Args, Hourly, Program, Query, QueryName, Sessions};

/// Counts flights and their total delay by airport and hour
#[derive(Parser)]
#[command(name = "flights")]
struct Command {
    #[command(flatten)]
    args: Args,

    /// How many tasks keep the windows, each on a thread of its own
    #[arg(long, value_name = "TASKS", default_value = "1")]
    parallelism: NonZeroUsize,
}

fn main() -> ExitCode {
    let Command { args, parallelism } = Command::parse();
    Program::main(args, |program| match (program.query(), parallelism.get()) {
        (QueryName::Hourly, 1) => as_one_task::<Hourly>(program),
        (QueryName::Hourly, tasks) => as_a_job::<Hourly>(program, tasks),
        (QueryName::Sessions, 1) => as_one_task::<Sessions>(program),
        (QueryName::Sessions, tasks) => as_a_job::<Sessions>(program, tasks),
    })
}

fn as_one_task<Q: Query>(program: &Program) -> Result<(), BoxError> {
    let rows = Stream::from_source(program.input()?, Q::time());
    program.run(program.output(Q::windows(rows), Q::HEADER))
}

/// One task reads, so that which flights are late does not depend on timing.
fn as_a_job<Q: Query>(program: &Program, tasks: usize) -> Result<(), BoxError> {
    let (mut job, reader, writer) = (Job::new("flights"), program.clone(), program.clone());
    let rows = job.exchange("read", "windows", Route::by_key_ref(Q::key));
    job.tasks("read", 1, move |task| {
        Ok(Stream::from_source(reader.input()?, Q::time()).send_to(task.output(rows)))
    });
    job.tasks("windows", tasks, move |task| {
        Ok(writer.output(Q::windows(task.input(rows)), Q::HEADER))
    });
    program.run_job(job)
}
