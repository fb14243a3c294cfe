//! What is known of each file in a folder, and which is read next.
//!
//! Invariant: it has an entry only for a file that one of the last two listings found. No name or
//! time stands for "all before this", so a file cannot arrive too late to be read.
//!
//! A listing is no snapshot. It can miss both names of a file that is renamed meanwhile, or find a
//! file and not one that arrived before it. So a second look follows at once if files came or went.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::mem;
use std::path::PathBuf;
use std::time::Duration;

use postroom::{TaskContext, Timestamp};
use serde::{Deserialize, Serialize};

use super::listing::Found;
use crate::file::saved::Original;
use crate::input::Stat;

/// A file that has not changed for this long is taken to be whole.
const QUIET: Duration = Duration::from_secs(60);

/// Snapshots hold this by field name: never change a field, and give new ones a default.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Bookmark {
    /// The file when it was last opened.
    pub(super) stat: Stat,
    /// There is none before its first row.
    pub(super) place: Option<Original>,
    /// All that it had then has been read.
    pub(super) finished: bool,
}

pub(super) struct Entry {
    pub(super) path: PathBuf,
    /// As it was last seen, and since when on the monotonic clock.
    pub(super) stat: Stat,
    since: Duration,
    pub(super) bookmark: Option<Bookmark>,
    /// A watermark that its unread rows are after.
    pub(super) floor: Timestamp,
    /// It is being written, and has nothing more until it changes or is quiet.
    pub(super) is_waiting: bool,
    /// Its last change was to its length, so a whole last row need not be its end.
    pub(super) is_growing: bool,
    /// How many of its bytes the source's progress has.
    pub(super) counted: u64,
    /// The number of the last listing that found it.
    listed: u64,
}

impl Entry {
    fn new(stat: Stat, bookmark: Option<Bookmark>) -> Self {
        let (path, since, floor) = (PathBuf::new(), Duration::ZERO, Timestamp::MIN);
        Self {
            path,
            stat,
            since,
            bookmark,
            floor,
            is_waiting: false,
            is_growing: false,
            counted: 0,
            listed: 0,
        }
    }

    pub(super) fn see(&mut self, stat: Stat, now: Duration) {
        let old = mem::replace(&mut self.stat, stat);
        if old != stat {
            self.is_growing =
                (old.identity, old.created) == (stat.identity, stat.created) && old.len != stat.len;
            (self.since, self.floor, self.is_waiting) = (now, Timestamp::MIN, false);
        }
    }

    /// Its time of modification may be in the future, so the monotonic clock counts too.
    pub(super) fn is_quiet(&self, cx: &TaskContext<'_>) -> bool {
        let modified = Timestamp::from_millis((self.stat.modified / 1_000_000) as i64);
        cx.now().duration_since(modified).max(cx.monotonic().saturating_sub(self.since)) >= QUIET
    }

    /// Whether some of its rows have been given, and others not.
    pub(super) fn is_half_read(&self) -> bool {
        self.bookmark.as_ref().is_some_and(|it| it.place.is_some() && !it.finished)
    }

    fn has_unread(&self) -> bool {
        let is_read = self.bookmark.as_ref().is_some_and(|it| it.finished && it.stat == self.stat);
        !is_read && self.stat.len > 0 || self.is_half_read()
    }
}

/// What a rename keeps. An inode's number is soon used again, so it needs a time beside it.
fn identity(stat: Stat) -> (u64, u64) {
    (stat.identity, stat.created.unwrap_or(stat.modified))
}

#[derive(Default)]
pub(super) struct Ledger {
    entries: BTreeMap<String, Entry>,
    /// The files that can be read, by floor and name.
    queue: BTreeSet<(Timestamp, String)>,
    /// The least floor of the files that wait.
    waiting: Option<Timestamp>,
    /// How many listings have ended.
    listings: u64,
    /// What the listing under way has found that is not as it was.
    changed: Vec<Found>,
    /// The listing under way is to confirm the last.
    pub(super) is_second_look: bool,
    /// The latest arrival among the first look's new files. The second leaves later ones for the next.
    newest: Option<(i64, i64)>,
}

impl Ledger {
    pub(super) fn restore(&mut self, saved: BTreeMap<String, Bookmark>) {
        let entries = saved.into_iter().map(|(name, it)| (name, Entry::new(it.stat, Some(it))));
        self.entries.extend(entries);
    }

    pub(super) fn save(&self) -> BTreeMap<String, Bookmark> {
        let entries = self.entries.iter();
        entries.filter_map(|(name, it)| Some((name.clone(), it.bookmark.clone()?))).collect()
    }

    pub(super) fn note(&mut self, found: Found) {
        match self.entries.get_mut(&found.name).filter(|it| it.stat == found.stat) {
            Some(entry) => (entry.path, entry.listed) = (found.path, self.listings + 1),
            None => self.changed.push(found),
        }
    }

    /// Ends a listing. Returns the files that have gone for good.
    pub(super) fn settle(&mut self, cx: &mut TaskContext<'_>) -> Vec<(String, Entry)> {
        self.listings += 1;
        let listings = self.listings;
        if listings == 1 {
            self.entries.values_mut().for_each(|restored| restored.since = cx.monotonic());
        }
        let mut old =
            BTreeMap::from_iter(self.entries.extract_if(.., |_, it| it.listed < listings));
        if !old.is_empty() {
            cx.note_change();
        }
        if !self.changed.is_empty() {
            self.match_changed(&mut old, cx.monotonic());
        }
        let has_gone = |name: &String, it: &mut Entry| {
            it.listed + 1 < listings || self.entries.contains_key(name)
        };
        let gone = old.extract_if(.., has_gone).collect();
        if self.is_second_look {
            (self.is_second_look, self.newest) = (false, None);
        } else {
            self.is_second_look = self.newest.is_some() || !old.is_empty();
        }
        self.entries.extend(old);

        (self.queue, self.waiting) = (BTreeSet::new(), None);
        let unread = self.entries.iter_mut().filter_map(|(name, it)| {
            it.is_waiting = it.is_waiting && !it.is_quiet(cx);
            (it.is_waiting || it.has_unread()).then(|| name.clone())
        });
        Vec::from_iter(unread).into_iter().for_each(|name| self.enqueue(name));
        gone
    }

    /// Gives each changed file the entry that it had under any name, or else the one of its name.
    fn match_changed(&mut self, old: &mut BTreeMap<String, Entry>, now: Duration) {
        let mut changed = mem::take(&mut self.changed);
        changed.sort_by_cached_key(|it| (!old.contains_key(&it.name), it.name.clone()));
        // A link to another of the files would have its rows count twice.
        let mut files: HashSet<_> = self.entries.values().map(|it| identity(it.stat)).collect();
        changed.retain(|it| files.insert(identity(it.stat)) || cfg!(not(unix)));

        let names: HashMap<_, _> =
            old.iter().map(|(name, it)| (identity(it.stat), name.clone())).collect();
        let same = changed.iter().map(|it| old.remove(names.get(&identity(it.stat))?));
        for (same, found) in Vec::from_iter(same).into_iter().zip(changed) {
            let Found { name, path, stat, arrival } = found;
            let mut entry = match same.or_else(|| old.remove(&name)) {
                Some(known) => known,
                None if self.is_second_look && Some(arrival) > self.newest => continue,
                None => {
                    self.newest = self.newest.max(Some(arrival));
                    Entry { since: now, ..Entry::new(stat, None) }
                }
            };
            entry.see(stat, now);
            self.entries.insert(name, Entry { path, listed: self.listings, ..entry });
        }
    }

    pub(super) fn entry(&mut self, name: &str) -> &mut Entry {
        self.entries.get_mut(name).expect("no listing ends while a file is out of the queue")
    }

    pub(super) fn enqueue(&mut self, name: String) {
        let &mut Entry { floor, is_waiting, .. } = self.entry(&name);
        if is_waiting {
            self.waiting = Some(self.waiting.map_or(floor, |least| least.min(floor)));
        } else {
            self.queue.insert((floor, name));
        }
    }

    /// Takes the file that may have the earliest rows out of the queue.
    pub(super) fn dequeue(&mut self) -> Option<String> {
        self.queue.pop_first().map(|(_, name)| name)
    }

    /// The least floor in the queue.
    pub(super) fn next_floor(&self) -> Option<Timestamp> {
        self.queue.first().map(|(floor, _)| *floor)
    }

    /// The least floor of the files that are queued or wait.
    pub(super) fn floor(&self) -> Option<Timestamp> {
        self.next_floor().into_iter().chain(self.waiting).min()
    }
}
