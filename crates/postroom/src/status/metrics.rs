//! A status as figures for the `metrics` facade.

use std::time::Duration;

use metrics::{Label, counter, gauge};
use postroom_mailbox::Timestamp;

use super::{CheckpointsStatus, InputState, JobStatus, TaskStatus};

fn with(labels: &[Label], key: &'static str, value: &str) -> Vec<Label> {
    labels.iter().cloned().chain([Label::new(key, value.to_owned())]).collect()
}

fn count(name: &'static str, labels: &[Label], value: u64) {
    counter!(name, labels.to_vec()).absolute(value);
}

fn level(name: &'static str, labels: &[Label], value: f64) {
    gauge!(name, labels.to_vec()).set(value);
}

fn seconds(name: &'static str, labels: &[Label], value: Option<Duration>) {
    level(name, labels, value.unwrap_or_default().as_secs_f64());
}

fn watermark(name: &'static str, labels: &[Label], value: Option<Timestamp>) {
    level(name, labels, value.map_or(f64::NAN, |time| time.as_millis() as f64 / 1000.0));
}

impl TaskStatus {
    /// Gives these figures to the installed [`metrics`] recorder, with names as labels.
    ///
    /// Call it when they are scraped, or on a timer. Nothing is recorded on the task's own thread, so
    /// the figures keep coming when that is stuck.
    pub fn record_metrics(&self) {
        self.record(&[], None);
    }

    /// Only counters get the label `run`, because a past run's gauge would keep its last value forever.
    fn record(&self, outer: &[Label], run: Option<&str>) {
        let of_run = |labels: &[Label]| run.map_or(labels.to_vec(), |run| with(labels, "run", run));
        let task = &with(outer, "task", &self.name);
        let counted = &of_run(task);
        count("postroom_records_in_total", counted, self.records_in);
        count("postroom_records_out_total", counted, self.records_out);
        count("postroom_late_records_total", counted, self.late_records);
        count("postroom_bad_records_total", counted, self.bad_records);
        count("postroom_records_ahead_total", counted, self.records_ahead);
        for (state, time) in
            [("busy", self.busy), ("idle", self.idle), ("backpressured", self.backpressured)]
        {
            count(
                "postroom_time_milliseconds_total",
                &with(counted, "state", state),
                time.as_millis() as u64,
            );
        }
        seconds("postroom_mailbox_latency_seconds", task, self.mailbox_latency);
        seconds("postroom_stall_seconds", task, self.stall.as_ref().map(|stall| stall.lasted));
        let (read, size) = self.restore.map_or((0, 0), |it| (it.read, it.size));
        level("postroom_restore_read_bytes", task, read as f64);
        level("postroom_restore_bytes", task, size as f64);
        // Only lanes are recorded. Splits keep getting new names, so their series would be unbounded.
        for input in self.inputs.iter().filter(|input| input.queued.is_some()) {
            let labels = &with(task, "input", &input.name);
            watermark("postroom_input_watermark_seconds", labels, input.watermark);
            level("postroom_input_idle", labels, (input.state == InputState::Idle).into());
            level("postroom_input_queued", labels, input.queued.unwrap_or(0) as f64);
        }
        for operator in &self.operators {
            let labels = &with(task, "operator", &operator.name);
            count("postroom_operator_records_total", &of_run(labels), operator.records);
            watermark("postroom_operator_watermark_seconds", labels, operator.watermark);
            level("postroom_operator_keys", labels, operator.keys as f64);
            level(
                "postroom_operator_timers",
                labels,
                (operator.event_timers + operator.processing_timers) as f64,
            );
            level("postroom_operator_queued", labels, operator.queued as f64);
            level("postroom_operator_uncommitted", labels, operator.uncommitted as f64);
        }
        self.checkpoints.iter().for_each(|checkpoints| checkpoints.record(task));
    }
}

impl CheckpointsStatus {
    fn record(&self, labels: &[Label]) {
        count("postroom_checkpoints_completed_total", labels, self.completed);
        count("postroom_checkpoints_failed_total", labels, self.failed);
        let Some(last) = self.last else { return };
        level("postroom_checkpoint_bytes", labels, last.size as f64);
        level("postroom_checkpoint_written_bytes", labels, last.written as f64);
        let phases = [
            ("reserve", last.reserve),
            ("capture", last.capture),
            ("write", last.write),
            ("publish", last.publish),
        ];
        for (phase, time) in phases {
            seconds("postroom_checkpoint_phase_seconds", &with(labels, "phase", phase), Some(time));
        }
    }
}

impl JobStatus {
    /// As [`TaskStatus::record_metrics`], for the job and all its tasks.
    ///
    /// A restart begins the tasks' counters again, so it changes their label `run`.
    pub fn record_metrics(&self) {
        // Prometheus keeps the label `job` for itself.
        let job = &with(&[], "postroom_job", &self.name);
        count("postroom_restarts_total", job, self.restarts.into());
        self.checkpoints.iter().for_each(|checkpoints| checkpoints.record(job));
        let run = self.run.to_string();
        self.tasks.iter().for_each(|task| task.record(job, Some(&run)));
    }
}
