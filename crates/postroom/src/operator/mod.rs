//! Operators, the chains that they form, and the [`Driver`] that runs a chain with no mailbox.
//!
//! Records take a statically typed path through a chain, which the compiler inlines into one loop.
//! Everything else (lifecycle, timers, barriers) goes through the type-erased `Stage`, so the
//! `Executor` that decides it is written once.

mod address;
mod boxed;
mod broadcast;
mod chain;
mod context;
mod divert;
mod driver;
mod either;
mod element;
mod error;
mod executor;
mod floors;
mod keyed;
mod keyed_core;
mod keyed_store;
mod keyed_table;
mod merge;
mod node;
mod origin;
mod plan;
mod reader;
mod runtime;
mod source;
mod source_reader;
mod stage;
mod stamper;
mod traits;

pub use address::{AddressError, KeyedAddress, OperatorAddress};
pub(crate) use address::{Call, Directory, Route};
pub use boxed::{Boxed, SendBoxed};
pub use broadcast::BroadcastOperator;
pub(crate) use broadcast::WithBroadcast;
pub use chain::Chain;
pub(crate) use chain::{Downstream, Nowhere, Push, Pushed, ReadRequest, Terminal, Then};
pub use context::{Context, TaskContext};
pub(crate) use divert::Divert;
pub use driver::{Driver, DriverBuilder};
pub use either::Either;
pub use element::Element;
pub use error::TaskError;
pub(crate) use executor::{Executor, Settings, Tail, Totals};
pub(crate) use floors::Floors;
pub use keyed::KeyedOperator;
pub(crate) use keyed_core::{Keyed, KeyedCore, RecordsOnly};
pub(crate) use keyed_store::KeyedStore;
pub use keyed_table::{KeyedTable, LentTable};
pub(crate) use merge::{Merge, Precedence};
pub(crate) use origin::Origin;
pub use origin::RecordPlace;
pub use plan::TimersAtEnd;
pub(crate) use plan::{Plan, StagePlan};
pub(crate) use reader::{Head, Outflow, Read, Reader};
pub(crate) use runtime::{Host, Intake, Runtime};
pub use source::{Next, Source, SourceContext};
pub(crate) use source_reader::SourceReader;
pub(crate) use stamper::Stamper;
pub use traits::Operator;
pub(crate) use traits::Private;
