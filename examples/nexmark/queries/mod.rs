//! The queries. Each takes the events, and gives rows whose columns its comment lists.

mod daily;
mod joins;
mod log;
mod ranks;
mod sales;
mod stateless;
mod support;
mod windows;

pub(crate) use self::daily::*;
pub(crate) use self::joins::*;
pub(crate) use self::log::*;
pub(crate) use self::ranks::*;
pub(crate) use self::sales::*;
pub(crate) use self::stateless::*;
pub(crate) use self::support::time;
pub(crate) use self::windows::*;
