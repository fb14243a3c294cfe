//! Decides which of a source's files is read next.
//!
//! The one that lags in event time goes first, which keeps small the state that waits for it. Among
//! files that are not live the choice depends only on what has been read, so every run has the same
//! order, restored or not. So a file is only ever passed over as paused while a live one lags and waits.

use postroom::{SourceContext, Split, Timestamp};

/// After this many rows, files that had nothing are asked again.
const ROUND: u32 = 1024;

/// A watermark, and a rank that breaks ties. The least goes first.
type Priority = (Timestamp, usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Status {
    Ready,
    Waiting,
    Ended,
}

struct Entry {
    split: Split,
    status: Status,
    rank: usize,
    /// It may never end, so it must not keep the turn on a tie.
    is_live: bool,
}

/// Files are numbered in the order in which they were added.
#[derive(Default)]
pub(super) struct Turns {
    entries: Vec<Entry>,
    current: Option<usize>,
    /// The one that was selected last, even if the turn is open again.
    last: Option<usize>,
    /// The best of the others, which do not move while they are not read.
    rival: Option<Priority>,
    /// A file that has nothing will have no more in this run, so no other may wait for it.
    pub(super) ignores_pauses: bool,
    rows: u32,
    ranks: usize,
}

impl Turns {
    pub(super) fn add(&mut self, name: &str, is_live: bool, cx: &mut SourceContext<'_>) {
        let split = cx.open_split(name);
        cx.set_backlog(split, true);
        self.entries.push(Entry { split, status: Status::Ready, rank: self.ranks, is_live });
        self.ranks += 1;
    }

    /// Selects the file to read, unless each has ended, is paused or had nothing in this round.
    #[inline]
    pub(super) fn select(&mut self, cx: &mut SourceContext<'_>) -> Option<usize> {
        let leads = |&index: &usize| {
            self.rival.is_none_or(|it| self.priority(index, cx) < it && !self.is_paused(index, cx))
        };
        self.current.filter(leads).or_else(|| self.select_anew(cx))
    }

    pub(super) fn last(&self) -> Option<usize> {
        self.last
    }

    fn select_anew(&mut self, cx: &mut SourceContext<'_>) -> Option<usize> {
        let (mut best, mut rival) = (None::<(Priority, usize)>, None::<Priority>);
        for index in 0..self.entries.len() {
            let loser = match self.entries[index].status {
                Status::Ended => continue,
                // It is no rival for the turn, but may come to pause the file that has it.
                Status::Waiting => (Timestamp::MAX, usize::MAX),
                Status::Ready if self.is_paused(index, cx) => self.priority(index, cx),
                Status::Ready => {
                    let entry = (self.priority(index, cx), index);
                    let other = best.replace(best.map_or(entry, |best| best.min(entry)));
                    let Some(other) = other else { continue };
                    other.max(entry).0
                }
            };
            rival = Some(rival.map_or(loser, |rival| rival.min(loser)));
        }
        (self.current, self.rival) = (best.map(|(_, index)| index), rival);
        let split = self.entries[self.current?].split;
        self.last = self.current;
        cx.select(split);
        cx.set_backlog(split, true);
        self.current
    }

    #[inline]
    fn is_paused(&self, index: usize, cx: &SourceContext<'_>) -> bool {
        cx.is_paused(self.entries[index].split) && !self.ignores_pauses
    }

    #[inline]
    fn priority(&self, index: usize, cx: &SourceContext<'_>) -> Priority {
        let entry = &self.entries[index];
        (cx.watermark_of(entry.split), entry.rank)
    }

    /// Notes that the selected file gave something, or got nearer to it.
    #[inline]
    pub(super) fn count_row(&mut self) {
        self.rows += 1;
        if self.rows == ROUND {
            self.begin_round();
        }
    }

    /// Whether the round has gone on since an earlier poll, so that a file may have got more since.
    #[inline]
    pub(super) fn is_mid_round(&self) -> bool {
        self.rows > 0
    }

    #[cold]
    pub(super) fn begin_round(&mut self) {
        if let Some(entry) = self.current.take().map(|index| &mut self.entries[index])
            && entry.is_live
        {
            (entry.rank, self.ranks) = (self.ranks, self.ranks + 1);
        }
        for entry in self.entries.iter_mut().filter(|entry| entry.status == Status::Waiting) {
            entry.status = Status::Ready;
        }
        self.rows = 0;
    }

    /// Passes over a file for the rest of the round. From now on it may go idle.
    pub(super) fn wait(&mut self, index: usize, cx: &mut SourceContext<'_>) {
        (self.entries[index].status, self.current) = (Status::Waiting, None);
        cx.set_backlog(self.entries[index].split, false);
    }

    pub(super) fn end(&mut self, index: usize, cx: &mut SourceContext<'_>) {
        (self.entries[index].status, self.current) = (Status::Ended, None);
        cx.close_split(self.entries[index].split);
    }

    pub(super) fn have_all_ended(&self) -> bool {
        self.entries.iter().all(|entry| entry.status == Status::Ended)
    }
}
