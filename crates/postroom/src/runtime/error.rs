//! Why a task failed.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use postroom_mailbox::BoxError;

use super::{RecordId, RecordPlace};

/// Why a task or [`Driver`](crate::host::Driver) failed, or could not be built.
///
/// Its message names the task, the operator and the cause.
#[derive(derive_more::Debug, Clone)]
#[debug("{self}")]
pub struct TaskError(Box<Details>);

#[derive(Clone)]
struct Details {
    task: String,
    operator: Option<String>,
    cause: Arc<dyn Error + Send + Sync>,
    later: Vec<TaskError>,
    dropped: usize,
    record_id: RecordId,
    record: Option<RecordPlace>,
}

impl TaskError {
    pub(crate) fn new(task: &str, operator: Option<&str>, cause: impl Into<BoxError>) -> Self {
        Self(Box::new(Details {
            task: task.to_owned(),
            operator: operator.map(str::to_owned),
            cause: cause.into().into(),
            later: Vec::new(),
            dropped: 0,
            record_id: RecordId::NONE,
            record: None,
        }))
    }

    /// Keeps the first error, and attaches any other to it.
    pub(super) fn add_to(self, first: &mut Option<Self>) {
        match first {
            Some(first) => first.0.later.push(self),
            None => *first = Some(self),
        }
    }

    pub(crate) fn with_dropped(mut self, dropped: usize) -> Self {
        self.0.dropped = dropped;
        self
    }

    pub(crate) fn on_record(mut self, record_id: RecordId) -> Self {
        self.0.record_id = record_id;
        self
    }

    /// The id of the record that it failed on, unless that has been [placed](Self::place) already.
    pub(crate) fn unplaced(&self) -> Option<RecordId> {
        self.0.record.is_none().then_some(self.0.record_id)
    }

    pub(crate) fn place(&mut self, record: RecordPlace) {
        self.0.record = Some(record);
    }

    pub(crate) fn in_task(mut self, task: &str) -> Self {
        task.clone_into(&mut self.0.task);
        self
    }

    /// The task's name.
    pub fn task(&self) -> &str {
        &self.0.task
    }

    /// The name of the operator at fault, if one was.
    pub fn operator(&self) -> Option<&str> {
        self.0.operator.as_deref()
    }

    /// The error that user code returned, a [`Panicked`](crate::Panicked), or one of postroom's
    /// own, such as a [`UsageError`](crate::UsageError). It can be downcast.
    pub fn cause(&self) -> &(dyn Error + Send + Sync + 'static) {
        &*self.0.cause
    }

    /// Where the record came from that was being handled, if one was. A record that is emitted later,
    /// by a timer, an async call or a `flat_map` that had to pause, has no such place.
    pub fn record(&self) -> Option<&RecordPlace> {
        self.0.record.as_ref()
    }

    /// The errors that followed this one, as operators were told of a checkpoint or closed.
    pub fn later_errors(&self) -> &[TaskError] {
        &self.0.later
    }

    /// How many accepted elements and calls never ran.
    pub fn dropped(&self) -> usize {
        self.0.dropped
    }
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task `{}` failed", self.task())?;
        if let Some(operator) = self.operator() {
            write!(f, " in `{operator}`")?;
        }
        write!(f, ": {}", self.cause())?;
        self.record().iter().try_for_each(|record| write!(f, "; it was handling {record}"))?;
        self.later_errors().iter().try_for_each(|later| match later.operator() {
            Some(operator) => write!(f, "; then `{operator}` failed: {}", later.cause()),
            None => write!(f, "; then: {}", later.cause()),
        })
    }
}

/// The message, since this is what `main` and `unwrap` print.
impl Error for TaskError {
    /// The cause's own source, since the cause is part of the message.
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause().source()
    }
}
