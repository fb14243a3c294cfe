//! What users implement for a step of a chain, and what its hooks are given.

mod call;
mod context;
mod either;
mod element;
mod lent_table;
mod traits;

pub(crate) use call::{Request, grant};
pub use context::{Context, TaskContext};
pub use either::Either;
pub use element::Element;
pub(crate) use lent_table::Driven;
pub use lent_table::LentTable;
pub use traits::Operator;
pub(crate) use traits::Private;
