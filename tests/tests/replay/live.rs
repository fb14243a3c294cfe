//! A task that records keeps time as one that does not.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Wake, Waker};

use postroom::{
    BoxError, Context, EventTime, IterSource, KeyState, ManualClock, Next, Schedule, Source,
    SourceContext, Stream,
};
use postroom_tests::{at, ms};

const TIMES: [i64; 2] = [1000, 5000];

/// Gives nothing, and sets a timer for each of `TIMES`.
struct Sleeper;

impl Source for Sleeper {
    type Out = ();

    fn open(&mut self, cx: &mut SourceContext<'_>) -> Result<(), BoxError> {
        for time in TIMES {
            cx.set_timer(Schedule::at(at(time)), 0)?;
        }
        Ok(())
    }

    fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<()>, BoxError> {
        Ok(Next::Pending)
    }
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn it_wakes_each_time_that_the_wall_clock_is_set_forward_to_a_timer() {
    let (clock, woken) = (ManualClock::new(), Arc::new(Woken::default()));
    let pipeline = Stream::from_source(Sleeper, EventTime::given()).for_each("out", |_| Ok(()));
    let mut task = pipeline.clock(clock.clock()).record(1 << 20).build().unwrap();
    let waker = Waker::from(Arc::clone(&woken));
    for time in TIMES {
        (0..5).for_each(|_| _ = task.step(&waker).unwrap());
        woken.0.store(false, Relaxed);
        clock.set(at(time + 1));
        assert!(woken.0.load(Relaxed), "it sleeps past {time}");
    }
}

#[test]
fn slow_records_do_not_hold_its_clock_back() {
    let clock = ManualClock::new();
    let real = clock.clone();
    let slow = move |_: i32, _: &mut KeyState<(), u64>, cx: &mut Context<()>| {
        assert!(real.now() <= cx.now() + ms(5), "timers and checkpoints are overdue");
        real.advance(ms(1));
        Ok::<(), BoxError>(())
    };
    let pipeline = Stream::from_source(IterSource::new(0..100), EventTime::given())
        .key_by(|_| ())
        .process_with("slow", slow)
        .for_each("out", |_| Ok(()));
    pipeline.clock(clock.clock()).record(1 << 20).build().unwrap().run().unwrap();
}
