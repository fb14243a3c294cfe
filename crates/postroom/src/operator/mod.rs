//! What users implement for a step of a chain, and what its hooks are given.

mod backend;
mod call;
mod context;
mod either;
mod element;
mod traits;

pub(crate) use backend::AnyBackend;
pub use backend::LentTable;
pub(crate) use call::{Request, grant};
pub(crate) use context::Intake;
pub use context::{Context, TaskContext};
pub use either::Either;
pub use element::Element;
pub use traits::Operator;
pub(crate) use traits::{Introspect, Private, Runs, Waiting};
