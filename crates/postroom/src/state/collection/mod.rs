//! Maps and lists as the state of one key, whose elements are saved, expired and spilled one by one.

mod changes;
mod element;
mod list;
mod map;
mod page;
mod paged;
mod stored;
mod tree;

pub use list::StateList;
pub use map::StateMap;
pub(crate) use stored::{Collection, map_schema};
pub(crate) use tree::Tree;

#[cfg(test)]
mod tests;
