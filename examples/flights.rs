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
use postroom::{BoxError, Job};
use postroom_examples::{Args, Hourly, Program, Query, QueryName, Sessions};

/// Counts flights and their total delay by airport and hour
#[derive(Parser)]
#[command(name = "flights")]
struct Command {
    #[command(flatten)]
    args: Args,

    /// How many threads keep the windows
    #[arg(long, value_name = "THREADS", default_value = "1")]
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
        let mut job = match program.query() {
            QueryName::Hourly => job::<Hourly>(program.clone(), parallelism.get()),
            QueryName::Sessions => job::<Sessions>(program.clone(), parallelism.get()),
        };
        memory.into_iter().fold(&mut job, Job::state_memory);
        timeline.into_iter().fold(&mut job, Job::timeline);
        let ended = program.run_job(job);
        // A run that has failed or was stopped is the one most worth looking at.
        ended.and(trace.map_or(Ok(()), |(timeline, file)| write_trace(&timeline, file)))
    })
}

fn write_trace(timeline: &Timeline, file: File) -> Result<(), BoxError> {
    let mut out = BufWriter::new(file);
    serde_json::to_writer(&mut out, timeline)?;
    Ok(out.flush()?)
}

fn job<Q: Query>(program: Program, threads: usize) -> Job {
    Job::parallel("flights", threads, move |worker| {
        let departures = worker.read(program.input()?, Q::time());
        Ok(program.output(Q::windows(departures), Q::HEADER))
    })
}
