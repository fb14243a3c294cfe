//! What goes to `tracing`.

use std::fmt::{Debug, Write};

use postroom::{Checkpoints, EventTime, IterSource, Job, MemoryStore, Stream};
use postroom_tests::*;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

/// Keeps the events that mention `logged`, since other tests run beside this one.
struct Lines(Log);

impl Subscriber for Lines {
    fn event(&self, event: &Event<'_>) {
        let mut line = event.metadata().level().to_string();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            write!(line, " {field}={value:?}").unwrap()
        });
        if line.contains("logged") {
            self.0.push(line.replace("message=", "").replace('"', ""));
        }
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn a_job_logs_how_it_ends_even_if_no_task_is_at_fault() {
    let (log, store) = (Log::default(), MemoryStore::new());
    tracing::subscriber::set_global_default(Lines(log.clone())).unwrap();
    let run = |source: &'static str| {
        let mut job = Job::new("logged");
        job.tasks("task", 1, move |_| {
            let numbers = Stream::from_source(IterSource::new(0..3), EventTime::given());
            Ok(numbers.named(source).for_each("out", |_| Ok(())))
        });
        job.checkpoints(Checkpoints::in_store(store.clone()));
        job.run()
    };
    run("numbers").unwrap();
    assert_eq!(
        log.take(),
        ["INFO running job=logged restarts=0", "INFO ended job=logged outcome=Finished"]
    );
    let error = run("renamed").unwrap_err();
    assert_eq!(log.take(), [format!("ERROR failed job=logged error={error}").replace('"', "")]);
}
