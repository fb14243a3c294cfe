//! Operators, the chains that they form, and the [`Driver`] that runs a chain with no mailbox.
//!
//! Records take a statically typed path through a chain, which the compiler inlines into one loop.
//! Everything else (lifecycle, timers, barriers) goes through the type-erased `Stage`, so the
//! `Executor` that decides it is written once.

mod address;
mod chain;
mod context;
mod driver;
mod element;
mod error;
mod executor;
mod keyed;
mod keyed_store;
mod node;
mod plan;
mod reader;
mod runtime;
mod source;
mod stage;
mod traits;

pub use address::{AddressError, KeyedAddress, OperatorAddress};
pub(crate) use address::{Call, Directory, Route};
pub use chain::{Boxed, Chain};
pub(crate) use chain::{Downstream, Nowhere, Push, Pushed, ReadRequest, Terminal, Then};
pub use context::{Context, TaskContext};
pub use driver::{Driver, DriverBuilder};
pub use element::Element;
pub use error::TaskError;
pub(crate) use executor::{Executor, Restore, Settings, Tail, Totals};
pub use keyed::KeyedOperator;
pub(crate) use keyed::{Keyed, KeyedCore};
pub(crate) use keyed_store::KeyedStore;
pub(crate) use plan::{Plan, StagePlan};
pub(crate) use reader::{Head, Outflow, Read, Reader, Stamper};
pub(crate) use runtime::{Host, Runtime};
pub(crate) use source::SourceReader;
pub use source::{Next, Source};
pub use traits::Operator;
pub(crate) use traits::Private;
