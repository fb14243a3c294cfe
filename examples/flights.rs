//! Counts flights and their delays by airport and hour, from departures that come out of order.
//! With `--query sessions`, it finds each carrier's busy spells instead. Both are in `src/queries.rs`.
//!
//! ```text
//! cargo run --release --example flights
//! cargo run --release --example flights -- --out out --checkpoints checkpoints --rate 500
//! ```
//!
//! Kill the second at any moment and start it again, with any `--parallelism`: `out` ends up with
//! each row exactly once. `--checkpoints s3://bucket/path` uses the `AWS_*` environment variables.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use bytesize::ByteSize;
use clap::Parser;
use postroom::status::Timeline;
use postroom::{BoxError, Job, Pipeline, Route, Stream};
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

    /// Keep about this much state in memory, such as 1MiB, and the rest on the disk
    #[arg(long, value_name = "SIZE")]
    state_memory: Option<ByteSize>,

    /// Write the last million things that the tasks ran to this file, for Perfetto to open
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

fn main() -> ExitCode {
    let Command { args, parallelism, state_memory, trace } = Command::parse();
    let memory = state_memory.map(|size| usize::try_from(size.as_u64()).unwrap_or(usize::MAX));
    Program::main(args, |program| {
        let create = |path: PathBuf| {
            File::create(&path).map_err(|it| {
                format!("cannot write {}: {it}; choose another --trace", path.display())
            })
        };
        let trace = trace.map(create).transpose()?.map(|file| (Timeline::new(1_000_000), file));
        let timeline = trace.as_ref().map(|(timeline, _)| timeline);
        let ended = match (program.query(), parallelism.get()) {
            (QueryName::Hourly, 1) => as_one_task::<Hourly>(program, memory, timeline),
            (QueryName::Hourly, tasks) => as_a_job::<Hourly>(program, tasks, memory, timeline),
            (QueryName::Sessions, 1) => as_one_task::<Sessions>(program, memory, timeline),
            (QueryName::Sessions, tasks) => as_a_job::<Sessions>(program, tasks, memory, timeline),
        };
        // A run that has failed or was stopped is the one most worth looking at.
        ended.and(trace.map_or(Ok(()), |(timeline, file)| write_trace(&timeline, file)))
    })
}

fn write_trace(timeline: &Timeline, file: File) -> Result<(), BoxError> {
    let mut out = BufWriter::new(file);
    serde_json::to_writer(&mut out, timeline)?;
    Ok(out.flush()?)
}

fn as_one_task<Q: Query>(
    program: &Program,
    memory: Option<usize>,
    timeline: Option<&Timeline>,
) -> Result<(), BoxError> {
    let rows = Stream::from_source(program.input()?, Q::time());
    let pipeline = program.output(Q::windows(rows), Q::HEADER).name("flights");
    let pipeline = memory.into_iter().fold(pipeline, Pipeline::state_memory);
    program.run(timeline.into_iter().fold(pipeline, Pipeline::timeline))
}

/// One task reads, so that which flights are late does not depend on timing.
fn as_a_job<Q: Query>(
    program: &Program,
    tasks: usize,
    memory: Option<usize>,
    timeline: Option<&Timeline>,
) -> Result<(), BoxError> {
    let (mut job, reader, writer) = (Job::new("flights"), program.clone(), program.clone());
    let rows = job.exchange("read", "windows", Route::by_key_ref(Q::key));
    job.tasks("read", 1, move |task| {
        Ok(Stream::from_source(reader.input()?, Q::time()).send_to(task.output(rows)))
    });
    job.tasks("windows", tasks, move |task| {
        Ok(writer.output(Q::windows(task.input(rows)), Q::HEADER))
    });
    memory.into_iter().fold(&mut job, Job::state_memory);
    timeline.into_iter().fold(&mut job, Job::timeline);
    program.run_job(job)
}
