//! A broadcast side that has an end is read before the records that need it.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Mutex;

use postroom::{
    BoxError, BroadcastOperator, Chain, Checkpoints, Context, Either, EventTime, IterSource, Job,
    KeyState, KeyedOperator, MemoryStore, Next, Outcome, Route, Source, SourceContext, Stream,
    Tumbling,
};
use postroom_tests::*;

use crate::support::*;

/// More than a turn or a lane holds, and than a merge reads of one side in a row.
const ITEMS: i64 = 70_000;

/// Emits the sales whose item it knows.
#[derive(Default)]
pub(crate) struct LookUp(BTreeSet<i64>);

impl KeyedOperator for LookUp {
    type Key = i64;
    type In = i64;
    type Out = i64;
    type State = ();

    fn on_record(
        &mut self,
        sale: i64,
        _: &mut KeyState<i64, ()>,
        cx: &mut Context<i64>,
    ) -> Result<(), BoxError> {
        self.0.get(&sale).into_iter().for_each(|item| cx.emit(*item));
        Ok(())
    }
}

impl BroadcastOperator for LookUp {
    type Update = i64;
    type Rules = BTreeSet<i64>;

    fn rules(&mut self) -> &mut BTreeSet<i64> {
        &mut self.0
    }

    fn on_update(&mut self, item: i64, _: &mut Context<i64>) -> Result<(), BoxError> {
        self.0.insert(item);
        Ok(())
    }
}

fn source(name: &str, numbers: impl Iterator<Item = i64> + 'static) -> Stream<i64> {
    Stream::from_source(IterSource::new(numbers), EventTime::given()).named(name).boxed()
}

fn items() -> Stream<i64> {
    source("items", 0..ITEMS)
}

/// Of the items that come last.
fn sales() -> Stream<i64> {
    source("sales", ITEMS - 100..ITEMS)
}

fn look_up(
    sales: Stream<i64, impl Chain<i64, In = Infallible>>,
    items: Stream<i64, impl Chain<i64, In = Infallible>>,
) -> Stream<i64> {
    sales.key_by(|n| *n).process_with_broadcast("look up", LookUp::default(), items).boxed()
}

/// With no route for the items, each task that looks up reads them itself.
fn job(
    sales: impl Fn() -> Stream<i64> + Send + Sync + 'static,
    (route, tasks): (Option<Route<i64>>, usize),
    out: &Collect<i64>,
) -> Job {
    let (mut job, out) = (Job::new("sales"), out.clone());
    let sold = job.exchange("sales", "look up", Route::by_key(|n| *n));
    job.tasks("sales", 1, move |task| Ok(sales().send_to(task.output(sold))));
    let listed = route.map(|route| job.exchange("items", "look up", route));
    if let Some(listed) = listed {
        job.tasks("items", 1, move |task| Ok(items().send_to(task.output(listed))));
    }
    job.tasks("look up", tasks, move |task| {
        let items = listed.map_or_else(items, |listed| task.input(listed).boxed());
        Ok(look_up(task.input(sold), items).sink("out", out.clone()))
    });
    job
}

#[test]
fn in_one_task_or_driver_a_long_side_is_read_whole_first() {
    let mut rig = Setup::default().collect(look_up(sales(), items()));
    assert_eq!((rig.report().outcome(), rig.records().len()), (Outcome::Finished, 100));

    let out = Collect::default();
    let mut driver = look_up(sales(), items()).sink("out", out.clone()).driver().open().unwrap();
    while driver.read().unwrap() {}
    assert_eq!((driver.has_finished(), out.records().len()), (true, 100));
}

#[test]
fn in_a_job_it_is_read_first_through_an_exchange_or_by_each_task() {
    for route in [Some(Route::broadcast()), None] {
        let out = Collect::default();
        let mut job = job(sales, (route, 3), &out);
        job.checkpoints(Checkpoints::in_store(MemoryStore::new()).every(ms(5)));
        run(job).unwrap();
        assert_eq!(out.records().len(), 100);
    }
}

#[test]
fn records_that_were_accepted_wait_for_it_even_if_the_task_or_job_is_stopped() {
    let mut rig = Setup::default().snapshots().build(|s| look_up(s, items()));
    rig.send(0, [record(ITEMS - 1)]).handle.suspend();
    assert_eq!((rig.report().outcome(), rig.records()), (Outcome::Suspended, vec![ITEMS - 1]));

    let ((sender, input), out) = (postroom::input(1), Collect::default());
    let input = Mutex::new(Some(input));
    let pushed =
        move || Stream::from_inputs(input.lock().unwrap().take(), EventTime::given()).boxed();
    let mut job = job(pushed, (Some(Route::broadcast()), 2), &out);
    job.checkpoints(Checkpoints::in_store(MemoryStore::new()));
    sender.send(ITEMS - 1).unwrap();
    let handle = job.spawn().unwrap();
    handle.suspend();
    assert_eq!(
        (join(&handle).unwrap().outcome(), out.records()),
        (Outcome::Suspended, vec![ITEMS - 1])
    );
}

#[test]
fn a_side_that_each_task_reads_survives_a_rescaling() {
    let (store, out) = (MemoryStore::new(), Collect::default());
    for (tasks, sold) in [(2, 50), (3, 100)] {
        let mut job = job(move || source("sales", 0..sold), (None, tasks), &out);
        job.checkpoints(Checkpoints::in_store(store.clone())).suspend_at_end();
        run(job).unwrap();
        assert_eq!(out.records().len(), 50);
    }
}

#[test]
fn an_endless_side_holds_nothing_up() {
    let mut rig = Setup::default().collect(look_up(
        source("sales", 0..1),
        source("items", (0..).filter(|_| true).map(|_| 0)),
    ));
    assert!((0..1000).any(|_| rig.step().is_ok() && rig.records() == [0]));
}

#[test]
fn a_side_that_is_split_among_the_tasks_is_refused() {
    for route in [Route::round_robin(), Route::by_key(|n| *n)] {
        let error = run(job(sales, (Some(route), 2), &Collect::default())).unwrap_err();
        assert_says(&error, "`items -> look up` brings each task only some of the updates");
    }
}

#[test]
fn two_sources_that_would_wait_for_each_other_are_refused() {
    let mut job = Job::new("circle");
    let exchanges =
        ["a", "b"].map(|from| ["x", "y"].map(|to| job.exchange(from, to, Route::forward())));
    for (name, [x, y]) in ["a", "b"].into_iter().zip(exchanges) {
        job.tasks(name, 1, move |task| {
            let (x, y) = (task.output(x), task.output(y));
            let both = source(name, 0..9).flat_map(|n| [Either::Left(n), Either::Right(n)]);
            Ok(both.divert(|side| side.send_to(x)).send_to(y))
        });
    }
    let [[ax, ay], [bx, by]] = exchanges;
    for (name, records, side) in [("x", ax, bx), ("y", by, ay)] {
        job.tasks(name, 1, move |task| {
            let found = look_up(task.input(records), task.input(side)).named(name);
            Ok(found.for_each(&format!("{name} out"), |_| Ok(())))
        });
    }
    assert_says(
        &run(job).unwrap_err(),
        "must be read before another source that must be read before it",
    );
}

/// Saves no position, and does not say whether it ends. After its items it gives `last`.
struct Plain(std::ops::Range<i64>, Next<i64>);

impl Source for Plain {
    type Out = i64;

    fn poll_next(&mut self, _: &mut SourceContext) -> Result<Next<i64>, BoxError> {
        Ok(self.0.next().map_or(self.1.clone(), Next::Record))
    }
}

fn plain(items: i64, last: Next<i64>) -> Stream<i64> {
    Stream::from_source(Plain(0..items, last), EventTime::given()).named("plain").boxed()
}

#[test]
fn a_side_with_no_known_end_is_read_until_it_ends_or_has_caught_up() {
    let sides: [fn() -> Stream<i64>; 3] = [
        || plain(ITEMS, Next::End),
        || plain(ITEMS, Next::Pending),
        || plain(0, Next::Pending).union(items()).boxed(),
    ];
    for side in sides {
        let mut rig = Setup::default().collect(look_up(sales(), side()));
        rig.try_run().unwrap();
        assert_eq!(rig.records().len(), 100);

        let (mut job, (tell, found)) = (Job::new("sales"), std::sync::mpsc::channel());
        let sold = job.exchange("sales", "look up", Route::by_key(|n| *n));
        let listed = job.exchange("items", "look up", Route::broadcast());
        job.tasks("sales", 1, move |task| Ok(sales().send_to(task.output(sold))));
        job.tasks("items", 1, move |task| Ok(side().send_to(task.output(listed))));
        job.tasks("look up", 2, move |task| {
            let tell = tell.clone();
            Ok(look_up(task.input(sold), task.input(listed))
                .for_each("out", move |n| Ok(tell.send(n)?)))
        });
        let handle = job.spawn().unwrap();
        (0..100).for_each(|_| _ = found.recv_timeout(PATIENCE).unwrap());
        handle.finish();
        join(&handle).unwrap();
    }
}

#[test]
fn pushed_updates_hold_up_no_record_once_they_have_been_read() {
    let mut rig =
        Setup::default().inputs(1).build(|updates| look_up(source("sales", 0..3), updates));
    assert_eq!(rig.send(0, [record(1)]).run().records(), [1]);
    rig.send(0, [record(2)]).run().inputs.clear();
    assert_eq!(rig.report().records(), 5);
}

#[test]
fn a_side_that_was_taken_to_be_endless_fails_the_task_if_it_ends() {
    let error = Setup::default().collect(look_up(sales(), plain(1_100_000, Next::End))).error();
    assert_says(&error, "in `plain`: it gave so many updates that it was taken to be endless");
}

#[test]
fn a_service_restarts_although_its_side_saves_no_position() {
    let store = MemoryStore::new();
    for sale in [1, 2] {
        let setup = Setup::default().checkpoints(Checkpoints::in_store(store.clone()));
        let mut rig = setup.build(|sales| look_up(sales, plain(3, Next::End)));
        rig.send(0, [record(sale)]).run().handle.suspend();
        assert_eq!((rig.end().unwrap().outcome(), rig.records()), (Outcome::Suspended, vec![sale]));
    }
}

#[test]
fn a_side_that_feeds_a_second_look_up_and_windows_is_read_first_and_closes_none_in_a_scheduled_run()
{
    let (mut job, [found, sums]) = (Job::new("thrice"), [(); 2].map(|()| Collect::default()));
    let [first, second] = [(); 2].map(|()| job.exchange("items", "look up", Route::broadcast()));
    let sink = sums.clone();
    job.tasks("items", 1, move |task| {
        let ([first, second], sink) = ([first, second].map(|it| task.output(it)), sink.clone());
        let both = |n| [Either::Left(n), Either::Right(n)];
        let items = Stream::from_source(IterSource::new(0..ITEMS), EventTime::of(|n: &i64| at(*n)));
        let rest = items.flat_map(both).divert(|it| it.send_to(first)).boxed();
        let rest = rest.flat_map(both).divert(|it| it.send_to(second)).map(|_| 1).key_by(|_| ());
        Ok(rest
            .window(Tumbling::of(ms(50_000)))
            .aggregate("sums", Total)
            .map(|it| it.value)
            .sink("all", sink))
    });
    let sink = found.clone();
    job.tasks("look up", 1, move |task| {
        let once = look_up(sales(), task.input(first)).named("once");
        Ok(look_up(once, task.input(second)).sink("out", sink.clone()))
    });
    job.checkpoints(Checkpoints::in_store(MemoryStore::new())).suspend_at_end();
    assert_eq!(run(job).unwrap().outcome(), Outcome::Suspended);
    assert_eq!((found.records().len(), sums.records()), (100, vec![50_000]));
}

#[test]
fn every_task_reads_all_of_a_file_of_reference_data_even_if_it_is_followed() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("items.csv");
    let rows = String::from_iter((ITEMS - 5000..ITEMS).map(|n| format!("{n}\n")));
    std::fs::write(&path, format!("item\n{rows}")).unwrap();
    for follows in [false, true] {
        let (mut job, path, (tell, found)) =
            (Job::new("sales"), path.clone(), std::sync::mpsc::channel());
        let sold = job.exchange("sales", "look up", Route::by_key(|n| *n));
        job.tasks("sales", 1, move |task| Ok(sales().send_to(task.output(sold))));
        job.tasks("look up", 3, move |task| {
            let (file, tell) = (postroom_io::CsvSource::<(i64,)>::open(&path)?, tell.clone());
            let items =
                Stream::from_source(if follows { file.follow() } else { file }, EventTime::given());
            Ok(look_up(task.input(sold), items.map(|row| row.0))
                .for_each("out", move |n| Ok(tell.send(n)?)))
        });
        let handle = job.spawn().unwrap();
        (0..100).for_each(|_| _ = found.recv_timeout(PATIENCE).unwrap());
        handle.finish();
        join(&handle).unwrap();
    }
}
