//! Calls to other systems that run beside the task, many at a time.

mod completer;
mod in_flight;
mod operator;
mod settings;

pub use completer::{Completer, CompleterDropped, Completion, completer};
pub(crate) use operator::AsyncOperator;
pub use settings::{AsyncCalls, FailedCall};
