//! The operators and sources that come with postroom.

pub mod aggregates;
mod by_time;
mod calls;
mod co_group;
mod deduplicate;
mod flat_map;
mod in_order;
mod iter_source;
mod join;
mod keyed_closure;
mod kind;
mod late;
mod offset;
mod release;
mod running;
mod simple;
mod sink;
mod two_phase;
mod window;

pub(crate) use by_time::Sides;
pub(crate) use calls::AsyncOperator;
pub use calls::{AsyncCalls, Completer, CompleterDropped, Completion, FailedCall, completer};
pub use co_group::CoGroup;
pub(crate) use co_group::pairs;
pub(crate) use deduplicate::Deduplicate;
pub(crate) use flat_map::FlatMap;
pub use in_order::Updates;
pub(crate) use in_order::{FollowedBy, InOrder, Sort, TableJoin};
pub use iter_source::IterSource;
pub(crate) use join::{Bounds, IntervalJoin};
pub(crate) use keyed_closure::KeyedClosure;
pub(crate) use late::{DropLate, EmitLate, Lateness, check_may_drop};
pub use offset::Offset;
pub(crate) use release::Release;
pub(crate) use running::Running;
pub(crate) use simple::{Filter, FilterMap, ForEach, Inspect, Map, Tee};
pub use sink::IntoSink;
pub use two_phase::{Commit, Prepare, TwoPhaseSink};
pub(crate) use window::{AcrossKeys, Reduce};
pub use window::{
    Aggregate, ByCount, Calendar, Counted, GeneralWindows, IntoWindows, LocalDate, Session,
    Sliding, Timing, Tumbling, VariableSession, Weekday, Window, WindowKind, WindowUpdate,
    Windowed, Windows,
};
