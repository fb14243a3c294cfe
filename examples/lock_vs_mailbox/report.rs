//! Prints the figures, and what they show.

use std::time::Duration;

use crate::Comparison;
use crate::scenario::{CHECKPOINT_PERIOD, KEYS, TICK};
use crate::trace::{Span, Trace, Waits};

/// Figures closer than these ratios are called a tie. Tails are far noisier than throughput.
const THROUGHPUT_TIE: f64 = 1.1;
const LATENCY_TIE: f64 = 1.5;

pub(crate) fn introduce(length: Duration) {
    println!(
        "Each design sums {KEYS} keys as fast as it can for {length:?}, with a timer due every\n\
         {TICK:?} and a checkpoint every {CHECKPOINT_PERIOD:?}. Waits count from when each was due.\n\
         Each verdict sets the mailbox against whichever lock did best on that measure."
    );
}

pub(crate) fn compare(comparison: &Comparison) {
    let Comparison { scenario, runs } = comparison;
    println!("\n== {} ==\n{}\n", scenario.name, scenario.about);
    println!("{:28}{:>27}{:>27}", "", "timer lateness, µs", "checkpoint start, µs");
    let heads = format!("{:>9}{:>9}{:>9}", "p50", "p99", "max");
    println!("{:16}{:>12}{heads}{heads}", "", "records/s");
    for (design, trace) in runs {
        let (name, speed) = (design.name(), trace.records_per_second());
        println!("{name:16}{speed:>12.0}{}{}", cells(&trace.ticks), cells(&trace.checkpoints));
    }
    println!();
    if cfg!(debug_assertions) {
        return println!("No verdict from a debug build.");
    }
    judge(comparison, "Throughput", THROUGHPUT_TIE, |it| it.records_per_second().recip());
    judge(comparison, "Timer p99", LATENCY_TIE, |it| Waits::of(&it.ticks).micros_at(0.99));
    judge(comparison, "Checkpoint p99", LATENCY_TIE, |it| {
        Waits::of(&it.checkpoints).micros_at(0.99)
    });
}

fn cells(spans: &[Span]) -> String {
    let waits = Waits::of(spans);
    [0.5, 0.99, 1.0].map(|quantile| format!("{:>9.0}", waits.micros_at(quantile))).concat()
}

/// Sets the mailbox against whichever lock had the least `cost`.
fn judge(comparison: &Comparison, measure: &str, tie: f64, cost: fn(&Trace) -> f64) {
    let mut costs = comparison.runs.iter().map(|(design, trace)| (design.name(), cost(trace)));
    let (_, mailbox) = costs.next().expect("the mailbox runs first");
    let (name, lock) = costs.min_by(|a, b| a.1.total_cmp(&b.1)).expect("the locks follow");
    let verdict = match lock / mailbox {
        ratio if ratio > tie => format!("the mailbox wins, by {ratio:.1}x"),
        ratio if ratio < tie.recip() => format!("the lock wins, by {:.1}x", ratio.recip()),
        _ => format!("a tie, within {tie}x"),
    };
    println!("{measure}: {verdict} (best lock: {name}).");
}

pub(crate) fn conclude() {
    println!("\nThe p99 of a short run is nearly its maximum, and other programs inflate both.");
    println!("For figures to rely on, use --millis 5000 on a quiet machine.");
    if cfg!(debug_assertions) {
        println!("This is a debug build, so its figures mean little: they need --release.");
    }
}
