//! A snapshot too large for one slice, taken while records go on.

use std::convert::Infallible;
use std::sync::mpsc::{Sender, channel};
use std::thread;

use postroom::host::DriverBuilder;
use postroom::{Barrier, BoxError, Chain, CheckpointId, Context, KeyState, KeyedOperator, Stream};
use postroom_lock::{FairParkingLot, LockedTask};

const KEYS: u64 = 20_000;

/// Emits how many records its key had before this one.
struct Count;

impl KeyedOperator for Count {
    type Key = u64;
    type In = u64;
    type Out = u64;
    type State = u64;

    fn on_record(
        &mut self,
        _: u64,
        count: &mut KeyState<'_, u64, u64>,
        cx: &mut Context<'_, u64>,
    ) -> Result<(), BoxError> {
        cx.emit(*count.or_default());
        *count.or_default() += 1;
        Ok(())
    }
}

fn chain(out: Sender<u64>) -> DriverBuilder<Infallible, impl Chain<Infallible, In = u64>> {
    let counts = Stream::pushed().key_by(|n| n % KEYS).process("count", Count);
    counts.for_each("out", move |count| Ok(out.send(count)?)).driver()
}

#[test]
fn records_between_slices_stay_out_of_the_snapshot() {
    let (out, _counts) = channel();
    let (mut task, mut checkpointer) = LockedTask::start(FairParkingLot, chain(out)).unwrap();
    (0..KEYS).for_each(|n| task.record(n, None).unwrap());
    let taking = thread::spawn(move || checkpointer.checkpoint(Barrier::new(CheckpointId::new(1))));
    (KEYS..).take_while(|_| !taking.is_finished()).for_each(|n| task.record(n, None).unwrap());
    let checkpoint = taking.join().unwrap().unwrap();

    let (out, counts) = channel();
    let restored = chain(out).restore(checkpoint.snapshot.into_bytes());
    let (mut task, _) = LockedTask::start(FairParkingLot, restored).unwrap();
    (0..KEYS).for_each(|n| task.record(n, None).unwrap());
    assert_eq!(counts.try_iter().sum::<u64>(), checkpoint.position);
}
