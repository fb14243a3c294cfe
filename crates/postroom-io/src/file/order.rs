//! Puts a log's generations in order.
//!
//! A modification time can be touched, and numbers run either way. So a generation comes next only
//! if its time and its name both say so.

use super::generation::Generation;
use crate::error::ReadErrorKind;
use crate::input::is_ahead;

/// Dates rise with time, and counters fall as logrotate's do.
pub(super) fn is_named_after(one: &Generation, other: &Generation) -> bool {
    match (one.is_dated(), other.is_dated()) {
        (true, true) => one.number > other.number,
        (false, false) => one.number < other.number,
        _ => false,
    }
}

/// Whether anything speaks against `one` being older than `done`. A counter alone does not, since
/// some rise with time.
fn may_follow(one: &Generation, done: &Generation) -> bool {
    let is_younger = !one.is_archive() && one.stat.created > done.stat.created;
    one.stat.modified >= done.stat.modified
        || is_named_after(one, done)
            && (one.is_dated() || is_younger || is_ahead(done.stat.modified))
}

/// Which of `others`, oldest first, comes after `done`.
pub(super) fn after<'a>(
    done: &Generation,
    others: impl Iterator<Item = &'a Generation>,
) -> Result<Option<&'a Generation>, ReadErrorKind> {
    let later =
        Vec::from_iter(others.filter(|it| it.number != done.number && may_follow(it, done)));
    first([done].into_iter().chain(later.iter().copied()))?;
    Ok(later.first().copied())
}

/// The first of these, which are oldest first, if their names agree.
pub(super) fn first<'a>(
    all: impl Iterator<Item = &'a Generation>,
) -> Result<Option<&'a Generation>, ReadErrorKind> {
    let all = Vec::from_iter(all);
    for [before, next] in all.array_windows() {
        if next.stat.modified <= before.stat.modified || !is_named_after(next, before) {
            return Err(ReadErrorKind::UnclearOrder { other: next.path.clone() });
        }
    }
    Ok(all.first().copied())
}

/// Whether a counter is missing between `done` and those of `others` that came after it.
pub(super) fn has_gap<'a>(done: &Generation, others: impl Iterator<Item = &'a Generation>) -> bool {
    let counter = |it: &Generation| match it.number[..] {
        [counter] if !it.is_dated() => Some(counter),
        _ => None,
    };
    let Some(own) = counter(done) else { return false };
    let lower = Vec::from_iter(others.filter(|it| counter(it).is_some_and(|it| it < own)));
    let later = lower.iter().filter(|it| it.stat.modified > done.stat.modified);
    let newest = later.map(|it| it.number[0]).min().unwrap_or(own);
    (newest..own).any(|wanted| lower.iter().all(|it| it.number[0] != wanted))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::input::Stat;

    /// A name, and the times at which it was created and last modified.
    fn generation(&(name, created, modified): &(&str, u64, u64)) -> Generation {
        let stat = Stat { identity: 0, len: 1, created: Some(created), modified };
        Generation::new("log".as_ref(), name.into(), stat)
    }

    #[test]
    fn a_generation_comes_next_only_if_its_name_and_times_agree() {
        // The first of each has been read.
        for (files, expected) in [
            (&[("log.1", 1, 2), ("log.2", 0, 1), ("log.3.gz", 2, 0)][..], "none"),
            (&[("log.2", 1, 2), ("log.1", 0, 1)], "none"),
            (&[("log.1", 1, 2), ("log.1.gz", 3, 3)], "none"),
            (&[("log.10", 0, 1), ("log.8", 2, 3), ("log.9", 1, 2)], "log.9"),
            (&[("log.2.bz2", 3, 1), ("log.1", 1, 2)], "log.1"),
            (&[("log.2013-01-31", 0, 1), ("log.2013-02-01", 1, 2)], "log.2013-02-01"),
            (&[("log.1", 1, 2), ("log.2", 0, 9)], "unclear"),
            (&[("log.2", 0, 9), ("log.1", 1, 2)], "unclear"),
            (&[("log.3", 0, 1), ("log.2", 1, 9), ("log.1", 2, 3)], "unclear"),
            (&[("log-20130131", 0, 9), ("log-20130201", 0, 2)], "unclear"),
        ] {
            let mut others = Vec::from_iter(files[1..].iter().map(generation));
            others.sort_by_key(|it| it.stat.modified);
            let found = match after(&generation(&files[0]), others.iter()) {
                Ok(next) => next.map_or("none".as_ref(), |it| it.path.as_path()),
                Err(_) => "unclear".as_ref(),
            };
            assert_eq!(found, Path::new(expected), "{files:?}");
        }
    }
}
