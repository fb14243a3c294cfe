//! postroom inside an engine that has its own loop, clock, transport and checkpoint coordinator.
//!
//! The engine's records are batches of sensor readings. It builds its tasks from a plan, steps them
//! all on this thread, crashes half way, and recovers. postroom starts no thread and opens no file.
//!
//! ```text
//! cargo run --example embed -- [PLAN] [--tasks N] [--crash-at TICK]
//! ```

mod coordinator;
mod engine;
mod operators;
mod plan;
mod scheduler;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, value_parser};
use coordinator::Coordinator;
use engine::Engine;
use operators::{Batch, Results};
use postroom::BoxError;

const PLAN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/embed/plan.json");
const TICKS: u64 = 100;

/// Runs a plan over made-up sensor readings, on many tasks and one thread.
#[derive(Parser)]
struct Args {
    /// A JSON list of steps: at_least, times and total_when_quiet_for_ms, each with a number
    #[arg(default_value = PLAN)]
    plan: PathBuf,

    /// How many tasks share the sensors, up to one for each key group
    #[arg(long, default_value_t = 64, value_parser = value_parser!(u8).range(1..=128))]
    tasks: u8,

    /// Drop every task at this tick, and recover. The readings last for 100 ticks
    #[arg(long, value_name = "TICK", default_value_t = 57)]
    crash_at: u64,
}

fn main() -> ExitCode {
    let Err(error) = run(Args::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn run(Args { plan, tasks, crash_at }: Args) -> Result<(), BoxError> {
    let (plan, results) = (plan::read(&plan)?, Results::default());
    let start = |coordinator| Engine::start(&plan, &results, coordinator);

    let (mut engine, mut crash_at) = (start(Coordinator::new(tasks.into()))?, Some(crash_at));
    while engine.tick() < TICKS {
        if let Some(tick) = crash_at.take_if(|tick| *tick == engine.tick()) {
            engine = start(engine.crash())?;
            println!("crashed at tick {tick}, and went back to tick {}", engine.tick());
        }
        engine.run_tick(readings(engine.tick()))?;
    }
    engine.run_out()?;

    let (rows, sum) = results.count_and_sum();
    println!("{tasks} tasks committed {rows} rows that add up to {sum}");
    let threads = fs::read_dir("/proc/self/task").map(Iterator::count);
    threads.into_iter().for_each(|threads| println!("threads in this process: {threads}"));
    Ok(())
}

/// A function of the tick, and so a source that can replay.
fn readings(tick: u64) -> Batch {
    let mut random = fastrand::Rng::with_seed(tick);
    (0..100).map(|_| (format!("sensor-{}", random.u32(..1000)), random.u64(..100))).collect()
}
