//! How records, time and barriers get between tasks.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use postroom::{
    Checkpoints, Either, EventTime, IterSource, Job, MemoryStore, Outcome, Route, Stream, Tumbling,
};
use postroom_tests::*;

use crate::support::*;

/// Two tasks send 0..6 and 10..16. Returns what each of `tasks` got.
fn deliveries(route: Route<i64>, tasks: usize) -> Vec<Vec<i64>> {
    let (mut job, log) = (Job::new("routes"), Log::default());
    let (numbers, got) = (job.exchange("read", "take", route), log.clone());
    job.tasks("read", 2, move |task| {
        let first = task.share().index() as i64 * 10;
        Ok(Stream::from_source(IterSource::new(first..first + 6), EventTime::given())
            .send_to(task.output(numbers)))
    });
    job.tasks("take", tasks, move |task| {
        let (got, index) = (got.clone(), task.share().index());
        Ok(task.input(numbers).for_each("log", move |n| {
            got.push((index, n));
            Ok(())
        }))
    });
    assert_eq!(run(job).unwrap().records(), 12);
    let mut all = log.take();
    all.sort_by_key(|(_, n)| n / 10);
    Vec::from_iter(
        (0..tasks).map(|task| Vec::from_iter(all.iter().filter(|it| it.0 == task).map(|it| it.1))),
    )
}

#[test]
fn each_route_picks_its_tasks_and_keeps_the_order_of_each_sender() {
    assert_eq!(deliveries(Route::forward(), 2), [Vec::from_iter(0..6), Vec::from_iter(10..16)]);
    assert_eq!(
        deliveries(Route::round_robin(), 3),
        [[2, 5, 11, 14], [0, 3, 12, 15], [1, 4, 10, 13]]
    );
    assert_eq!(deliveries(Route::broadcast(), 2), vec![Vec::from_iter((0..6).chain(10..16)); 2]);
    let mut router = postroom::host::KeyRouter::default();
    for (task, got) in deliveries(Route::by_key(|n| n % 10), 3).into_iter().enumerate() {
        let own = (0..6).chain(10..16).filter(|n| router.task_of(&(n % 10), 3).unwrap() == task);
        assert_eq!(got, Vec::from_iter(own));
    }
}

#[test]
fn tiny_lanes_a_slow_consumer_and_constant_checkpoints_neither_deadlock_nor_grow() {
    let (mut job, store, ledger) = (Job::new("diamond"), MemoryStore::new(), Ledger::default());
    let (on_their_way, most) = (Arc::new(AtomicI64::new(0)), Arc::new(AtomicI64::new(0)));
    let by_key = || Route::by_key(|n: &i64| n % KEYS).capacity(1);
    let direct = job.exchange("read", "sum", by_key());
    let detour = job.exchange("read", "relay", Route::round_robin().capacity(1));
    let relayed = job.exchange("relay", "sum", by_key());
    let (sent, highest, out) = (Arc::clone(&on_their_way), Arc::clone(&most), ledger.clone());
    job.tasks("read", 2, move |task| {
        let (sent, highest, share) = (Arc::clone(&sent), Arc::clone(&highest), task.share());
        let numbers = IterSource::new((0..600).filter(move |n| share.is_dealt(*n as usize)));
        Ok(Stream::from_source(numbers, EventTime::of(|n: &i64| at(*n)))
            .inspect(move |_| _ = highest.fetch_max(sent.fetch_add(1, SeqCst), SeqCst))
            .map(|n| if n % 3 == 0 { Either::Left(n) } else { Either::Right(n) })
            .divert(|others| others.send_to(task.output(detour)))
            .send_to(task.output(direct)))
    });
    job.tasks("relay", 2, move |task| Ok(task.input(detour).send_to(task.output(relayed))));
    job.tasks("sum", 3, move |task| {
        let sent = Arc::clone(&on_their_way);
        let slowly = task.input(direct).union(task.input(relayed)).inspect(move |_| {
            std::thread::yield_now();
            sent.fetch_sub(1, SeqCst);
        });
        let windows = slowly.key_by(|n| n % KEYS).window(Tumbling::of(ms(1)));
        Ok(windows.aggregate("windows", Total).map(|it| it.value).sink("ledger", out.clone()))
    });
    job.checkpoints(Checkpoints::in_store(store).every(ms(0)));

    let report = run(job).unwrap();
    assert_eq!((report.outcome(), report.late_records()), (Outcome::Finished, 0));
    assert_eq!(ledger.sorted(), Vec::from_iter(0..600));
    // One in each of 16 lanes, and one in the hands of each of 7 tasks.
    assert!(most.load(SeqCst) < 16 + 7, "{most:?}");
}

#[test]
fn checkpoints_go_on_after_some_tasks_have_finished_and_a_dropped_sender_suspends() {
    let (store, ledger) = (MemoryStore::new(), Ledger::default());
    let start = || {
        let (mut job, (sender, input), ledger) =
            (Job::new("mixed"), postroom::input(8), ledger.clone());
        let [short, long] =
            ["short", "long"].map(|from| job.exchange(from, "sum", Route::by_key(|_: &i64| 0_i64)));
        let input = Mutex::new(Some(input));
        job.tasks("short", 1, move |task| {
            Ok(Stream::from_source(IterSource::new([1]), EventTime::given())
                .send_to(task.output(short)))
        });
        job.tasks("long", 1, move |task| {
            let pushed = Stream::from_inputs(input.lock().unwrap().take(), EventTime::given());
            Ok(pushed.named("pushed").send_to(task.output(long)))
        });
        job.tasks("sum", 2, move |task| {
            let both = task.input(short).union(task.input(long));
            Ok(both.key_by(|_| 0).process("sums", Sum).sink("ledger", ledger.clone()))
        });
        job.checkpoints(Checkpoints::in_store(store.clone()));
        (job.spawn().unwrap(), sender)
    };
    let (job, sender) = start();
    while ledger.sorted().is_empty() {
        answer_to(job.checkpoint());
    }
    let receipt = sender.send_tracked(10).unwrap();
    while !receipt.is_ready() {
        answer_to(job.checkpoint());
    }
    assert_eq!(answer_to(job.keyed::<Sum>("sums").unwrap().query(0, |it| it.copied())), Some(11));
    drop(sender);
    assert_eq!(join(&job).unwrap().outcome(), Outcome::Suspended);

    let (job, sender) = start();
    sender.send(100).unwrap();
    job.finish();
    assert_eq!(join(&job).unwrap().outcome(), Outcome::Finished);
    assert_eq!(ledger.sorted(), [1, 11, 111]);
    let (job, _) = start();
    assert_eq!(join(&job).unwrap().records(), 3);
}

fn answer_to<T>(mut reply: postroom::Reply<T>) -> T {
    reply.wait_timeout(PATIENCE).unwrap()
}

#[test]
fn a_job_with_no_checkpoints_runs_what_is_on_its_way_when_it_stops() {
    for stop in [postroom::JobHandle::suspend, postroom::JobHandle::finish] {
        let (mut job, taken) = (Job::new("endless"), Arc::new(AtomicI64::new(0)));
        let (numbers, count) =
            (job.exchange("read", "take", Route::round_robin()), Arc::clone(&taken));
        job.tasks("read", 1, move |task| {
            Ok(Stream::from_source(IterSource::new(0..), EventTime::given())
                .send_to(task.output(numbers)))
        });
        job.tasks("take", 2, move |task| {
            let count = Arc::clone(&count);
            Ok(task
                .input(numbers)
                .inspect(move |_: &i64| _ = count.fetch_add(1, SeqCst))
                .for_each("out", |_| Ok(())))
        });
        let job = job.spawn().unwrap();
        assert_says(&job.checkpoint().wait().unwrap_err(), "takes no checkpoints");
        stop(&job);
        assert_eq!(join(&job).unwrap().records(), taken.load(SeqCst) as u64);
    }
}

#[test]
fn a_suspension_cuts_short_a_finish_that_waits_for_a_call() {
    let mut job = Job::new("waiting");
    let numbers = job.exchange("read", "call", Route::forward());
    job.tasks("read", 1, move |task| {
        Ok(Stream::from_source(IterSource::new([1]), EventTime::given())
            .send_to(task.output(numbers)))
    });
    job.tasks("call", 1, move |task| {
        let never = |_: &i64| std::future::pending::<Result<(), postroom::BoxError>>();
        Ok(task
            .input(numbers)
            .map_async("calls", postroom::AsyncCalls::ordered(8), never)
            .for_each("out", |()| Ok(())))
    });
    job.checkpoints(Checkpoints::in_store(MemoryStore::new()));
    let job = job.spawn().unwrap();
    while job.status().tasks[1].records_in == 0 {
        std::thread::yield_now();
    }
    job.finish();
    answer_to(job.checkpoint());
    job.suspend();
    assert_eq!(join(&job).unwrap().outcome(), Outcome::Suspended);
}

#[test]
fn a_job_reads_on_while_any_task_has_input_of_its_own() {
    let (mut job, (sender, input)) = (Job::new("rules"), postroom::input::<i64>(1));
    let (rules, input) =
        (job.exchange("rules", "work", Route::broadcast()), Mutex::new(Some(input)));
    job.tasks("rules", 1, move |task| {
        Ok(Stream::from_inputs(input.lock().unwrap().take(), EventTime::given())
            .named("rules")
            .send_to(task.output(rules)))
    });
    job.tasks("work", 1, move |task| {
        let own = Stream::from_source(IterSource::new(0..200_000), EventTime::given());
        Ok(own.union(task.input(rules)).for_each("out", |_| Ok(())))
    });
    job.checkpoints(Checkpoints::in_store(MemoryStore::new()));
    drop(sender);
    let report = run(job).unwrap();
    assert_eq!((report.outcome(), report.records()), (Outcome::Suspended, 200_000));
}

#[test]
fn the_last_records_of_a_burst_arrive_though_nothing_follows_them() {
    let (mut job, (sender, input)) = (Job::new("bursts"), postroom::input::<i64>(4096));
    let (numbers, input) =
        (job.exchange("read", "take", Route::by_key(|n: &i64| *n)), Mutex::new(Some(input)));
    let (taken, arrivals) = std::sync::mpsc::channel();
    job.tasks("read", 1, move |task| {
        let pushed = Stream::from_inputs(input.lock().unwrap().take(), EventTime::given());
        Ok(pushed.filter(|n| *n >= 0).send_to(task.output(numbers)))
    });
    job.tasks("take", 3, move |task| {
        let taken = taken.clone();
        Ok(task.input(numbers).for_each("out", move |n| Ok(taken.send(n)?)))
    });
    let job = job.spawn().unwrap();
    for burst in [3000, 1, 700, 2] {
        sender.send_all((0..burst).chain([-1])).unwrap();
        let sum: i64 = (0..burst).map(|_| arrivals.recv_timeout(PATIENCE).unwrap()).sum();
        assert_eq!(sum, (0..burst).sum::<i64>());
    }
    sender.end();
    join(&job).unwrap();
}

#[test]
fn no_record_is_kept_back_while_an_iterator_blocks() {
    const BURST: u64 = 50_003;
    let (seen, arrived) = std::sync::mpsc::channel();
    let arrived = std::sync::Mutex::new(Some(arrived));
    let mut job = Job::new("burst");
    let numbers = job.exchange("read", "count", Route::forward().capacity(100_000));
    job.tasks("read", 1, move |task| {
        let arrived = arrived.lock().unwrap().take().unwrap();
        let mut burst = 1..=BURST;
        let wait = move || burst.next().or_else(|| arrived.recv_timeout(PATIENCE).unwrap());
        let source = IterSource::new(std::iter::from_fn(wait));
        Ok(Stream::from_source(source, EventTime::given()).send_to(task.output(numbers)))
    });
    job.tasks("count", 1, move |task| {
        let seen = seen.clone();
        Ok(task
            .input(numbers)
            .filter(|n| *n == BURST)
            .for_each("last", move |_| Ok(seen.send(None)?)))
    });
    assert_eq!(job.run().unwrap().records(), BURST);
}

#[test]
fn a_record_is_not_kept_back_through_a_read_that_has_turned_slow() {
    const BURST: u64 = 20 * 2048 + 100;
    let (clock, (seen, arrived)) = (postroom::ManualClock::new(), std::sync::mpsc::channel());
    let arrived = Arc::new(Mutex::new(arrived));
    let mut job = Job::new("slow");
    let numbers = job.exchange("read", "count", Route::forward().capacity(100_000));
    job.clock(clock.clock()).tasks("read", 1, move |task| {
        let (clock, arrived) = (clock.clone(), Arc::clone(&arrived));
        let pace = move |n: &u64| match n.saturating_sub(BURST) {
            0 => {}
            1..10 => clock.advance(ms(1)),
            _ => arrived.lock().unwrap().recv_timeout(PATIENCE).unwrap(),
        };
        let source = Stream::from_source(IterSource::new(1..=BURST + 10), EventTime::given());
        Ok(source.inspect(pace).filter(|n| *n <= BURST).send_to(task.output(numbers)))
    });
    job.tasks("count", 1, move |task| {
        let seen = seen.clone();
        Ok(task
            .input(numbers)
            .filter(|n| *n == BURST)
            .for_each("last", move |_| Ok(seen.send(())?)))
    });
    run(job).unwrap();
}

#[test]
fn a_cancelled_job_counts_the_records_that_were_kept_back() {
    const SENT: i64 = 20 * 2048 + 100;
    let ((reached, stops), (alive, gone)) =
        (std::sync::mpsc::channel(), std::sync::mpsc::channel::<()>());
    let (alive, gone, ran) =
        (Mutex::new(Some(alive)), Arc::new(Mutex::new(gone)), Arc::new(AtomicI64::new(0)));
    let mut job = Job::new("cancelled");
    let numbers = job.exchange("read", "count", Route::forward().capacity(100_000));
    job.clock(postroom::ManualClock::new().clock()).tasks("read", 1, move |task| {
        let (reached, gone) = (reached.clone(), Arc::clone(&gone));
        let stop = move |n: &i64| {
            if *n == SENT {
                reached.send(()).unwrap();
                gone.lock().unwrap().recv_timeout(PATIENCE).unwrap_err();
            }
        };
        let source = Stream::from_source(IterSource::new(1..=SENT), EventTime::given());
        Ok(source.inspect(stop).send_to(task.output(numbers)))
    });
    let counter = Arc::clone(&ran);
    job.tasks("count", 1, move |task| {
        let held = (Arc::clone(&counter), alive.lock().unwrap().take());
        Ok(task.input(numbers).for_each("count", move |_| {
            let (ran, _alive) = &held;
            ran.fetch_add(1, SeqCst);
            Ok(())
        }))
    });
    let job = job.spawn().unwrap();
    stops.recv_timeout(PATIENCE).unwrap();
    job.cancel();
    let dropped = join(&job).unwrap().dropped() as i64;
    assert_eq!(ran.load(SeqCst) + dropped, SENT);
}
