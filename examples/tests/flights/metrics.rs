//! A job's figures as Prometheus gets them.

use metrics_exporter_prometheus::PrometheusBuilder;
use postroom::{
    Checkpoints, EventTime, IterSource, Job, ManualClock, MemoryStore, Restarts, Stream,
};

use crate::job::wait_until;

#[test]
fn a_failed_run_leaves_its_counts_and_gauges_to_no_later_one() {
    let mut job = Job::new("job");
    job.tasks("task", 1, |_| {
        let numbers = Stream::from_source(IterSource::new([0]), EventTime::given());
        Ok(numbers.for_each("out", |_| Err("refused".into())))
    });
    // The clock stands still, so the pause before the restart lasts.
    job.checkpoints(Checkpoints::in_store(MemoryStore::new())).clock(ManualClock::new().clock());
    job.restarts(Restarts::up_to(1));
    let job = job.spawn().unwrap();
    wait_until("the failure", || job.status().restarts == 1);

    let recorder = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&recorder, || job.status().record_metrics());
    let text = recorder.handle().render();
    for line in [
        r#"postroom_restarts_total{postroom_job="job"} 1"#,
        r#"postroom_records_in_total{postroom_job="job",task="task",run="0"} 1"#,
        r#"postroom_stall_seconds{postroom_job="job",task="task"} 0"#,
    ] {
        assert!(text.contains(line), "{text}");
    }
    job.cancel();
    job.join().unwrap();
}
