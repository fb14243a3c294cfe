//! Sources whose records come from several places.

use std::collections::HashMap;

use postroom::Element::{Active, Idle};
use postroom::{Barrier, BoxError, EventTime, Next, Source, SourceContext, Split, Stream};
use postroom_tests::*;

#[derive(Clone, Copy)]
enum Step {
    Open(&'static str),
    Record(&'static str, i64),
    Backlog(&'static str),
    Close(&'static str),
}

use Step::*;

/// Opens some splits, and then does as it is told.
struct Puppet {
    first: &'static [&'static str],
    steps: std::sync::mpsc::Receiver<Step>,
    splits: HashMap<&'static str, Split>,
    waker: Log<std::task::Waker>,
}

impl Source for Puppet {
    type Out = i64;

    fn open(&mut self, cx: &mut SourceContext) -> Result<(), BoxError> {
        self.splits = self.first.iter().map(|name| (*name, cx.open_split(name))).collect();
        Ok(())
    }

    fn poll_next(&mut self, cx: &mut SourceContext) -> Result<Next<i64>, BoxError> {
        for step in self.steps.try_iter() {
            match step {
                Open(name) => _ = self.splits.insert(name, cx.open_split(name)),
                Backlog(name) => cx.set_backlog(self.splits[name], true),
                Close(name) => cx.close_split(self.splits[name]),
                Record(name, time) => {
                    cx.select(self.splits[name]);
                    return Ok(Next::Record(time));
                }
            }
        }
        self.waker.push(cx.waker().clone());
        Ok(Next::Pending)
    }
}

/// The rig, and a way to run steps and get what follows from them but the records.
fn rig(
    setup: Setup,
    first: &'static [&'static str],
) -> (Rig, impl Fn(&mut Rig, &[Step]) -> Vec<postroom::Element<i64>>) {
    let ((tell, steps), waker) = (std::sync::mpsc::channel(), Log::default());
    let source = Puppet { first, steps, splits: HashMap::new(), waker: waker.clone() };
    let time = EventTime::of(|n: &i64| at(*n)).idle_after(ms(10));
    let rig = setup.snapshots().collect(Stream::from_source(source, time).filter(|_| false));
    (rig, move |rig: &mut Rig, steps: &[Step]| {
        steps.iter().for_each(|step| tell.send(*step).unwrap());
        waker.take().into_iter().for_each(std::task::Waker::wake);
        rig.run().outputs()
    })
}

#[test]
fn the_watermark_is_the_least_among_the_open_splits() {
    let (mut rig, run) = rig(Setup::default(), &["a", "b"]);
    assert_eq!(run(&mut rig, &[Record("a", 51)]), []);
    assert_eq!(run(&mut rig, &[Record("b", 11)]), [watermark(10)]);
    assert_eq!(run(&mut rig, &[Open("c"), Close("b"), Record("a", 61)]), []);
    assert_eq!(run(&mut rig, &[Record("c", 31)]), [watermark(30)]);
    assert_eq!(run(&mut rig, &[Close("c"), Close("a")]), [watermark(60), Idle]);
    assert_eq!(run(&mut rig, &[Open("d"), Record("d", 71)]), [Active, watermark(70)]);
}

#[test]
fn a_silent_split_stops_holding_the_watermark_but_one_with_a_backlog_never_does() {
    let (mut rig, run) = rig(Setup::default(), &["silent", "behind"]);
    let steps = [Record("silent", 11), Record("behind", 51), Backlog("behind")];
    assert_eq!(run(&mut rig, &steps), [watermark(10)]);
    assert_eq!(rig.pass(20).outputs(), []);
    assert_eq!(rig.pass(1000).outputs(), [watermark(50)]);
}

#[test]
fn a_split_gets_its_watermark_back_by_name_and_one_that_is_gone_holds_nothing() {
    let (mut first, run) = rig(Setup::default(), &["a", "b", "c"]);
    run(&mut first, &[Record("a", 11), Record("b", 21), Record("c", 31)]);
    first.handle.barrier(Barrier::new(id(1)));

    let (mut second, run) = rig(Setup::default().restore(first.run().snapshot()), &["c", "b"]);
    assert_eq!(run(&mut second, &[]), [watermark(20)]);
    assert_eq!(run(&mut second, &[Record("b", 99)]), [watermark(30)]);
}

#[test]
fn splits_that_do_not_come_back_leave_time_where_it_was() {
    let (mut first, run) = rig(Setup::default(), &["behind", "ahead"]);
    assert_eq!(run(&mut first, &[Record("behind", 11), Record("ahead", 91)]), [watermark(10)]);
    first.handle.barrier(Barrier::new(id(1)));

    let (mut second, run) = rig(Setup::default().restore(first.run().snapshot()), &[]);
    assert_eq!(run(&mut second, &[]), [Idle]);
    assert_eq!(run(&mut second, &[Open("new"), Record("new", 21)]), [Active, watermark(20)]);
}
