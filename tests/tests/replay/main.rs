//! A recorded task replays to the same output or failure, or the replay says why it cannot.

mod chain;
mod faithful;
mod files;
mod live;
mod refused;
