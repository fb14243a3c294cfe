//! Reads the records of one file or pipe.

use serde::de::DeserializeOwned;

use super::saved::Saved;
use super::{Format, Settings};
use crate::ReadErrorKind;
use crate::bad_row::Fault;
use crate::dialect::Dialect;
use crate::input::{Charset, Disk, Halt, Input, Mark, Position, Rows, Torn};

/// How many rows without a record one call skips. A small gzip file can hold billions.
const MAX_SKIPPED: usize = 4096;

pub(super) struct Reader<F> {
    rows: Rows,
    format: F,
    dialect: Dialect,
    opening: Option<Mark>,
    resuming: Option<Box<Resuming>>,
}

/// The way back to a position, which in gzip may take many polls.
struct Resuming {
    to: Saved,
    /// Set once the header has been tried. A replaced file explains a bad one, so its error waits.
    begun: Option<Result<(), Halt>>,
}

impl<F: Format> Reader<F> {
    pub(super) fn new(input: Input, settings: &Settings) -> Self {
        let rows = Rows::new(input, settings.max_row_bytes);
        Self {
            rows,
            format: F::default(),
            dialect: settings.dialect,
            opening: None,
            resuming: None,
        }
    }

    pub(super) fn of_file(disk: Disk, settings: &Settings) -> Self {
        Self::new(Input::of_file(disk, Charset::new(settings.dialect.encoding, None)), settings)
    }

    /// Sets out for `saved`. It gives no row until [`catch_up`](Self::catch_up) has got there.
    pub(super) fn resume(disk: Disk, saved: Saved, settings: &Settings) -> Self {
        let charset = Charset::new(settings.dialect.encoding, saved.dialect.encoding);
        let mut reader = Self::new(Input::of_file(disk, charset), settings);
        // A setting counts for more, so that it can settle the doubt that stopped the last run.
        (reader.dialect, reader.opening) = (settings.dialect.or(saved.dialect), saved.opening);
        reader.resuming = Some(Box::new(Resuming { to: saved, begun: None }));
        reader
    }

    /// Where it is on its way to.
    #[inline]
    pub(super) fn goal(&self) -> Option<&Saved> {
        self.resuming.as_ref().map(|it| &it.to)
    }

    /// Does one poll's work towards the goal, and fails if the file is not the same up to there.
    pub(super) fn catch_up<T: DeserializeOwned>(
        &mut self,
        settings: &Settings,
    ) -> Result<(), Halt> {
        let Some(mut resuming) = self.resuming.take() else { return Ok(()) };
        self.approach::<T>(&mut resuming, settings).inspect_err(|_| self.resuming = Some(resuming))
    }

    fn approach<T: DeserializeOwned>(
        &mut self,
        Resuming { to, begun }: &mut Resuming,
        settings: &Settings,
    ) -> Result<(), Halt> {
        if to.position.is_start() {
            return Ok(());
        }
        if begun.is_none() {
            self.rows.input.check_size(&to.position)?;
            match self.begin::<T>(settings) {
                Err(Halt::Busy) => return Err(Halt::Busy),
                result => *begun = Some(result),
            }
        }
        self.rows.input.resume(&to.position)?;
        begun.take().unwrap_or(Ok(()))
    }

    fn begin<T: DeserializeOwned>(&mut self, settings: &Settings) -> Result<(), Halt> {
        for _ in 0..MAX_SKIPPED {
            if self.format.has_begun() {
                return Ok(());
            }
            match self.format.next::<T>(&mut self.rows, &mut self.dialect, settings) {
                Ok(_) => {}
                Err(Halt::Waiting | Halt::Ended) => return Err(ReadErrorKind::Replaced.into()),
                Err(halt) => return Err(halt),
            }
        }
        Err(Halt::Busy)
    }

    #[inline]
    pub(super) fn next<T: DeserializeOwned>(&mut self, settings: &Settings) -> Result<T, Halt> {
        for _ in 0..MAX_SKIPPED {
            let next = self.format.next(&mut self.rows, &mut self.dialect, settings);
            if self.opening.is_none() && matches!(next, Ok(Some(_)) | Err(Halt::Bad(_))) {
                self.opening = Some(self.rows.input.position().mark());
                if let Err(Halt::Bad(row)) = &next
                    && let Some(kind) = F::blame_file(&row.text, self.rows.input.unread())
                {
                    return Err(Halt::Failed(Fault::new(kind), Some(row.line)));
                }
            }
            if let Some(record) = next? {
                return Ok(record);
            }
        }
        Err(Halt::Busy)
    }

    /// The file up to the end of its first row, once that has been read.
    pub(super) fn opening(&self) -> Option<Mark> {
        self.opening
    }

    pub(super) fn last_line(&self) -> u64 {
        self.rows.last_line
    }

    pub(super) fn disk(&self) -> Option<&Disk> {
        self.rows.input.disk()
    }

    /// What follows the last whole row of a file that has ended, unless that is half a header.
    pub(super) fn take_torn(&mut self, settings: &Settings) -> Option<Torn> {
        (self.format.has_begun() || !settings.has_header).then(|| self.rows.take_torn())?
    }

    pub(super) fn save(&self) -> Saved {
        if let Some(goal) = self.goal() {
            return goal.clone();
        }
        // Before the records there is nothing to lose by starting again.
        let (position, dialect) = if self.format.has_begun() {
            (self.rows.input.position(), Dialect { encoding: self.rows.encoding(), ..self.dialect })
        } else {
            (Position::default(), Dialect::default())
        };
        let identity = self.disk().map(Disk::identity);
        Saved { position, dialect, opening: self.opening, identity, ..Saved::default() }
    }
}
