//! Windows by count and by calendar, variable sessions, early and empty results, and results across keys.

mod across;
mod aligned;
mod calendar;
mod counts;
mod refusals;
mod sessions;
mod support;
