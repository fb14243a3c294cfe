//! Looks inside checkpoints and makes savepoints, without running a job.
//!
//! | To | Start at |
//! |---|---|
//! | Read a checkpoint | [`Inspector`] |
//! | Make a savepoint from keys and values | [`SavepointBuilder`] |
//! | Make one from a checkpoint, with some values changed | [`SavepointEditor`] |
//!
//! Nothing here takes a lock or changes a file, so it works beside a running task. That deletes its
//! older checkpoints, and reading one of those is then [`InspectError::Missing`]: for a long read,
//! take a [savepoint](crate::Handle::savepoint).
//!
//! ```
//! use postroom::inspect::Inspector;
//! # use postroom::*;
//! # struct Count;
//! # impl KeyedOperator for Count {
//! #     type Key = char;
//! #     type In = char;
//! #     type Out = ();
//! #     type State = u64;
//! #     fn on_record(
//! #         &mut self,
//! #         _: char,
//! #         seen: &mut KeyState<'_, char, u64>,
//! #         _: &mut Context<'_, ()>,
//! #     ) -> Result<(), BoxError> {
//! #         Ok(*seen.or_default() += 1)
//! #     }
//! # }
//!
//! let store = MemoryStore::new();
//! Stream::from_source(IterSource::new("hello".chars()), EventTime::given())
//!     .key_by(|letter| *letter)
//!     .process("count", Count)
//!     .for_each("discard", |()| Ok(()))
//!     .checkpoints(Checkpoints::in_store(store.clone()))
//!     .build()?
//!     .run()?;
//!
//! let checkpoint = Inspector::in_store(store).latest()?.ok_or("no checkpoint")?;
//! checkpoint.verify()?;
//! assert_eq!(checkpoint.operator("source")?.state("given")?.value::<u64>()?, 5);
//!
//! let count = checkpoint.operator("count")?;
//! assert_eq!(count.keys(), 4);
//! for entry in count.keyed_state()?.entries::<char, u64>()? {
//!     let entry = entry?;
//!     println!("{}: {:?}", entry.key(), entry.value());
//! }
//! # Ok::<(), BoxError>(())
//! ```

mod builder;
mod checkpoint;
mod draft;
mod editor;
mod entry;
mod error;
mod inspector;
mod operator;
mod read_back;
mod reader;
mod rewrite;
mod state;
mod table_writer;

pub use builder::SavepointBuilder;
pub use checkpoint::SavedCheckpoint;
pub use editor::SavepointEditor;
pub use entry::SavedEntry;
pub use error::InspectError;
pub use inspector::Inspector;
pub use operator::SavedOperator;
pub use state::SavedState;

pub use crate::checkpoint::format::StateKind;
