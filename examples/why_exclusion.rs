//! Why a task needs mutual exclusion at all.
//!
//! Records move money between accounts, a timer charges fees, and checkpoints copy the balances.
//! None of that makes or loses money, so a snapshot with another total is torn. The same bank runs
//! with no exclusion, under a lock and under the mailbox.

use std::convert::Infallible;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use postroom::{
    Barrier, BoxError, CheckpointId, Context, EventTime, Firing, IterSource, Operator, Schedule,
    SnapshotContext, Stream,
};
use postroom_lock::{FairParkingLot, LockedTask};

const ACCOUNTS: usize = 16;
const RUN: Duration = Duration::from_millis(500);
const FEE_PERIOD: Duration = Duration::from_millis(1);
const CHECKPOINT_PAUSE: Duration = Duration::from_micros(200);

/// Every field is atomic, so this is safe Rust with no data race, whoever calls it.
#[derive(Default)]
struct Bank {
    /// They start at zero and may go below it, so they should always add up to zero.
    balances: [AtomicI64; ACCOUNTS],
    closed: AtomicBool,
    transfers: AtomicU64,
    snapshots: AtomicU64,
    torn: AtomicU64,
}

struct Transfer {
    from: usize,
    to: usize,
    amount: i64,
}

impl Bank {
    fn transfer(&self, Transfer { from, to, amount }: Transfer) {
        self.balances[from].fetch_sub(amount, SeqCst);
        // Here the money is in neither account.
        self.balances[to].fetch_add(amount, SeqCst);
        self.transfers.fetch_add(1, SeqCst);
    }

    fn charge_fees(&self) {
        (1..ACCOUNTS).for_each(|from| self.transfer(Transfer { from, to: 0, amount: 1 }));
    }

    fn snapshot(&self) -> Vec<i64> {
        let balances: Vec<_> = self.balances.iter().map(|it| it.load(SeqCst)).collect();
        self.snapshots.fetch_add(1, SeqCst);
        self.torn.fetch_add(u64::from(balances.iter().sum::<i64>() != 0), SeqCst);
        balances
    }

    /// Random transfers, until the bank closes.
    fn orders(self: &Arc<Self>) -> impl Iterator<Item = Transfer> + use<> {
        let (bank, mut random) = (Arc::clone(self), fastrand::Rng::with_seed(1));
        std::iter::from_fn(move || {
            let (from, to) = (random.usize(..ACCOUNTS), random.usize(..ACCOUNTS));
            (!bank.closed.load(SeqCst)).then(|| Transfer { from, to, amount: random.i64(1..100) })
        })
    }

    /// Takes checkpoints for the length of a run, and then closes the bank.
    fn audit(&self, mut checkpoint: impl FnMut(Barrier)) {
        let start = Instant::now();
        for id in (1..).take_while(|_| start.elapsed() < RUN) {
            thread::sleep(CHECKPOINT_PAUSE);
            checkpoint(Barrier::new(CheckpointId::new(id)));
        }
        self.closed.store(true, SeqCst);
    }
}

/// The bank as an operator. Only to share its code does it keep the atomics, which it never needs.
struct Teller(Arc<Bank>);

type Cx<'a> = Context<'a, Infallible>;

impl Operator for Teller {
    type In = Transfer;
    type Out = Infallible;

    fn open(&mut self, cx: &mut Cx<'_>) -> Result<(), BoxError> {
        cx.set_timer(Schedule::fixed_delay(FEE_PERIOD, FEE_PERIOD), 0)?;
        Ok(())
    }

    fn on_record(&mut self, transfer: Transfer, _: &mut Cx<'_>) -> Result<(), BoxError> {
        self.0.transfer(transfer);
        Ok(())
    }

    fn on_timer(&mut self, _: &Firing<u64>, _: &mut Cx<'_>) -> Result<(), BoxError> {
        self.0.charge_fees();
        Ok(())
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(cx.save("balances", &self.0.snapshot())?)
    }
}

fn with_no_exclusion(bank: &Arc<Bank>) -> Result<(), BoxError> {
    thread::scope(|scope| {
        scope.spawn(|| bank.audit(|_| drop(bank.snapshot())));
        scope.spawn(|| {
            while !bank.closed.load(SeqCst) {
                thread::sleep(FEE_PERIOD);
                bank.charge_fees();
            }
        });
        bank.orders().for_each(|transfer| bank.transfer(transfer));
    });
    Ok(())
}

fn under_a_lock(bank: &Arc<Bank>) -> Result<(), BoxError> {
    let chain = Stream::pushed().sink("bank", Teller(Arc::clone(bank))).driver();
    let (mut task, mut checkpointer) = LockedTask::start(FairParkingLot, chain)?;
    thread::scope(|scope| {
        scope.spawn(|| bank.audit(|barrier| drop(checkpointer.checkpoint(barrier))));
        bank.orders().try_for_each(|transfer| task.record(transfer, None))
    })?;
    Ok(task.finish()?)
}

fn under_the_mailbox(bank: &Arc<Bank>) -> Result<(), BoxError> {
    let ((taken, snapshots), orders) = (mpsc::channel(), bank.orders());
    let teller = Teller(Arc::clone(bank));
    let task = postroom::spawn("bank", || {
        Stream::from_source(IterSource::new(orders), EventTime::given())
            .sink("bank", teller)
            .on_snapshot(move |snapshot| Ok(taken.send(snapshot)?))
            .build()
    })?;
    bank.audit(|barrier| {
        task.barrier(barrier);
        drop(snapshots.recv());
    });
    task.join()?;
    Ok(())
}

/// Prints a row, and returns how many snapshots were torn.
fn run(name: &str, design: fn(&Arc<Bank>) -> Result<(), BoxError>) -> Result<u64, BoxError> {
    let bank = Arc::default();
    design(&bank)?;
    let [transfers, snapshots, torn] =
        [&bank.transfers, &bank.snapshots, &bank.torn].map(|count| count.load(SeqCst));
    println!("{name:<14}{transfers:>11}{snapshots:>11}{torn:>7}");
    Ok(torn)
}

fn main() -> Result<(), BoxError> {
    println!("Transfers, a fee timer and checkpoints share {ACCOUNTS} accounts for {RUN:?}.");
    println!("A snapshot is torn if its balances do not add up.\n");
    println!("{:<14}{:>11}{:>11}{:>7}", "", "transfers", "snapshots", "torn");
    let unguarded = run("no exclusion", with_no_exclusion)?;
    let guarded = run("lock", under_a_lock)? + run("mailbox", under_the_mailbox)?;

    println!();
    if unguarded == 0 {
        println!("No tear was caught this time, though with no exclusion nothing prevents one.");
        println!("It takes a snapshot that overlaps a transfer, which is rarer on one core.");
    } else {
        println!("With no exclusion, {unguarded} snapshots overlapped a transfer and were torn.");
        println!("Each field was atomic, but a restore would have made or lost money.");
    }
    if guarded > 0 {
        return Err(format!("{guarded} snapshots were torn under exclusion, which is a bug").into());
    }
    println!("None was torn under the lock, where three threads take turns, or under the mailbox,");
    println!("where one thread does all three jobs. For what each costs, run lock_vs_mailbox.");
    if cfg!(debug_assertions) {
        println!("\nThis is a debug build: the counts of transfers need --release.");
    }
    Ok(())
}
