//! The mailbox crate, used alone.

mod actors;
mod lanes;
mod mail;
mod replies;
mod timers;
