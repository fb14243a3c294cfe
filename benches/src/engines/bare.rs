//! The floor: a hand-written loop with no mailbox, checkpoints or error handling, and for
//! `mailbox` a channel with no task around it.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::TryRecvError;

use super::{Engine, Runner};
use crate::checksum::Checksum;
use crate::events::{END_OF_TIME, Row, stream};
use crate::handwritten::{KeyedSum, Logic, SlidingPanes, SumByName, Timers, Window};
use crate::run::Run;
use crate::scale::{self, Phases};
use crate::shapes::{EvenWithOdd, FiveOperators, SessionSum, SkewedSum};
use crate::workload::{KEYED_SUM_KEYS, TIMERS_KEYS, WINDOW_KEYS, Workload};

pub(super) const ENGINE: Engine = Engine { name: "bare", by_default: true, runner };

/// How long the receiver lets mail pile up. A blocking `recv` stays on the sender's heels and
/// fights it for each cache line, which takes over twice as long.
const PAUSE: Duration = Duration::from_micros(20);

/// Room for the sender to keep going through a [`PAUSE`], even one that oversleeps.
const CHANNEL_CAPACITY: usize = 1 << 16;

fn runner(workload: Workload) -> Option<Runner> {
    Some(Runner::InProcess(match workload {
        Workload::KeyedSum => plain_loop::<KeyedSum, KEYED_SUM_KEYS>,
        Workload::StringKeys => plain_loop::<SumByName, KEYED_SUM_KEYS>,
        Workload::Window => plain_loop::<Window, WINDOW_KEYS>,
        Workload::SlidingPanes => plain_loop::<SlidingPanes, WINDOW_KEYS>,
        Workload::Timers => plain_loop::<Timers, TIMERS_KEYS>,
        Workload::Chain => plain_loop::<FiveOperators, KEYED_SUM_KEYS>,
        Workload::SkewedKeys => plain_loop::<SkewedSum, KEYED_SUM_KEYS>,
        Workload::Sessions => plain_loop::<SessionSum, WINDOW_KEYS>,
        Workload::IntervalJoin => plain_loop::<EvenWithOdd, KEYED_SUM_KEYS>,
        Workload::Mailbox => channel,
        Workload::ManyKeys => return Some(Runner::Child(|keys| scale::run(keys, many_keys))),
        _ => return None,
    }))
}

fn plain_loop<L: Logic, const KEYS: u64>(n: u64) -> Result<Run> {
    Run::timed(n, || {
        let mut logic = L::default();
        let mut checksum = Checksum::default();
        for (watermark, events) in stream::<KEYS>(n) {
            logic.on_watermark(watermark, |row| checksum.add(row));
            for event in events {
                logic.on_event(event, |row| checksum.add(row));
            }
        }
        logic.on_watermark(END_OF_TIME, |row| checksum.add(row));
        Ok(checksum)
    })
}

fn many_keys(events: Phases) -> Result<Checksum> {
    let (mut logic, mut checksum) = (KeyedSum::default(), Checksum::default());
    events.for_each(|event| logic.on_event(event, |row| checksum.add(row)));
    Ok(checksum)
}

fn channel(n: u64) -> Result<Run> {
    // Like Flink's peer, posts the same function over and over, so nothing is allocated.
    let (sender, receiver) = crossbeam_channel::bounded::<fn(&mut u64)>(CHANNEL_CAPACITY);
    Run::timed(n, || {
        let producer = thread::spawn(move || (0..n).all(|_| sender.send(|n| *n += 1).is_ok()));
        let mut counter = 0;
        loop {
            match receiver.try_recv() {
                Ok(mail) => mail(&mut counter),
                Err(TryRecvError::Empty) => thread::sleep(PAUSE),
                Err(TryRecvError::Disconnected) => break,
            }
        }
        producer.join().expect("the producer does not panic");
        let mut checksum = Checksum::default();
        checksum.add(Row { key: 0, time: 0, value: counter });
        Ok(checksum)
    })
}
