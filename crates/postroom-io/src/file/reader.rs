//! Reads the records of one file or pipe.

use serde::de::DeserializeOwned;

use super::saved::Saved;
use super::{Format, Settings};
use crate::ReadErrorKind;
use crate::dialect::Dialect;
use crate::input::{Charset, Disk, Halt, Input, Mark, Position, Rows};

/// How many rows without a record one call skips. A small gzip file can hold billions.
const MAX_SKIPPED: usize = 4096;

pub(super) struct Reader<F> {
    rows: Rows,
    format: F,
    dialect: Dialect,
    opening: Option<Mark>,
}

impl<F: Format> Reader<F> {
    pub(super) fn new(input: Input, settings: &Settings) -> Self {
        let rows = Rows::new(input, settings.max_row_bytes);
        Self { rows, format: F::default(), dialect: settings.dialect, opening: None }
    }

    pub(super) fn of_file(disk: Disk, settings: &Settings) -> Self {
        Self::new(Input::of_file(disk, Charset::new(settings.dialect.encoding, None)), settings)
    }

    /// Goes on from `saved`, if `disk` is still the same up to there.
    pub(super) fn resume<T: DeserializeOwned>(
        disk: Disk,
        saved: &Saved,
        settings: &Settings,
    ) -> Result<Self, Halt> {
        let charset = Charset::new(settings.dialect.encoding, saved.dialect.encoding);
        let mut reader = Self::new(Input::of_file(disk, charset), settings);
        // A setting counts for more, so that it can settle the doubt that stopped the last run.
        (reader.dialect, reader.opening) = (settings.dialect.or(saved.dialect), saved.opening);
        if !saved.position.is_start() {
            let begun = reader.begin::<T>(settings);
            // A replaced file explains a bad header, so it is reported first.
            reader.rows.input.resume(&saved.position)?;
            begun?;
        }
        Ok(reader)
    }

    fn begin<T: DeserializeOwned>(&mut self, settings: &Settings) -> Result<(), Halt> {
        while !self.format.has_begun() {
            match self.format.next::<T>(&mut self.rows, &mut self.dialect, settings) {
                Ok(_) | Err(Halt::Busy) => {}
                Err(Halt::Waiting | Halt::Ended) => return Err(ReadErrorKind::Replaced.into()),
                Err(failure) => return Err(failure),
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn next<T: DeserializeOwned>(&mut self, settings: &Settings) -> Result<T, Halt> {
        for _ in 0..MAX_SKIPPED {
            let next = self.format.next(&mut self.rows, &mut self.dialect, settings);
            if self.opening.is_none() && matches!(next, Ok(Some(_)) | Err(Halt::Bad(_))) {
                self.opening = Some(self.rows.input.position().mark());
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

    pub(super) fn disk(&self) -> Option<&Disk> {
        self.rows.input.disk()
    }

    pub(super) fn save(&self) -> Saved {
        // Before the records there is nothing to lose by starting again.
        let (position, dialect) = if self.format.has_begun() {
            (self.rows.input.position(), Dialect { encoding: self.rows.encoding(), ..self.dialect })
        } else {
            (Position::default(), Dialect::default())
        };
        let identity = self.disk().map(Disk::identity);
        Saved { position, dialect, opening: self.opening, identity, finished: false }
    }
}
