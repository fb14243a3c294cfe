//! The interval join: pairs records of two sides whose times are close.

mod bounds;
mod bucket;
mod operator;
mod outer;

pub(crate) use bounds::Bounds;
pub(crate) use operator::IntervalJoin;
