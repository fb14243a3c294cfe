//! State at rest: reading it, changing the job around it, letting it expire, and its format.

mod changed_chains;
mod changed_records;
mod changed_types;
mod changed_values;
mod dumps;
mod edits;
mod equal_keys;
mod forged;
mod format_1;
mod format_2;
mod holder;
mod inspect;
mod support;
mod time_to_live;
mod transactions;
