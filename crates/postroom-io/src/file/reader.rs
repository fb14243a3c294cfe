//! Reads the records of one file or pipe.

use serde::de::DeserializeOwned;

use super::rotation::{Place, PlaceKind};
use super::saved::{Saved, Sequel};
use super::{Format, Settings};
use crate::dialect::Dialect;
use crate::error::{Fault, ReadErrorKind};
use crate::input::{Charset, Disk, Halt, Input, Mark, Position, Rows, Torn};

/// How many rows without a record one call skips. A small gzip file can hold billions.
const MAX_SKIPPED: usize = 4096;

pub(super) struct Reader<F> {
    rows: Rows,
    format: F,
    settings: Settings,
    dialect: Dialect,
    /// The file up to the end of its first row, once that has been read.
    pub(super) opening: Option<Mark>,
    resuming: Option<Box<Resuming>>,
    pub(super) sequel: Sequel,
    /// What is yet to be done about the sequel.
    pending: Sequel,
    /// The header that it goes by, if nothing comes before that.
    header: Option<String>,
}

/// The way back to a position, which in gzip may take many polls.
struct Resuming {
    to: Saved,
    kind: PlaceKind,
    has_passed_opening: bool,
    /// Set once the header has been tried. A replaced file explains a bad one, so its error waits.
    begun: Option<Result<(), Halt>>,
}

impl<F: Format> Reader<F> {
    pub(super) fn new(input: Input, settings: &Settings) -> Self {
        let rows = Rows::new(input, settings.max_row_bytes);
        Self {
            rows,
            format: F::default(),
            settings: settings.clone(),
            dialect: settings.dialect,
            opening: None,
            resuming: None,
            sequel: Sequel::default(),
            pending: Sequel::default(),
            header: None,
        }
    }

    pub(super) fn of_file(disk: Disk, sequel: Sequel, settings: &Settings) -> Self {
        let input = Input::of_file(disk, Charset::new(settings.dialect.encoding, None));
        Self { pending: sequel.clone(), sequel, ..Self::new(input, settings) }
    }

    /// Sets out for `saved`. It gives no row until [`catch_up`](Self::catch_up) has got there.
    pub(super) fn resume(Place { disk, kind }: Place, saved: Saved, settings: &Settings) -> Self {
        let charset = Charset::new(settings.dialect.encoding, saved.dialect.encoding);
        let mut reader = Self::new(Input::of_file(disk, charset), settings);
        // A setting counts for more, so that it can settle the doubt that stopped the last run.
        (reader.dialect, reader.opening) = (settings.dialect.or(saved.dialect), saved.opening);
        (reader.sequel, reader.pending) = (saved.sequel.clone(), saved.sequel.clone());
        let has_passed_opening = kind == PlaceKind::Itself;
        reader.resuming =
            Some(Box::new(Resuming { to: saved, kind, has_passed_opening, begun: None }));
        reader
    }

    /// Where it is on its way to.
    #[inline]
    pub(super) fn goal(&self) -> Option<(&Saved, PlaceKind)> {
        self.resuming.as_ref().map(|it| (&it.to, it.kind))
    }

    /// Does one poll's work towards the goal, and fails if the file is not the same up to there.
    pub(super) fn catch_up<T: DeserializeOwned>(&mut self) -> Result<(), Halt> {
        let Some(mut resuming) = self.resuming.take() else { return Ok(()) };
        self.approach::<T>(&mut resuming).inspect_err(|_| self.resuming = Some(resuming))
    }

    fn approach<T: DeserializeOwned>(
        &mut self,
        Resuming { to, kind, has_passed_opening, begun }: &mut Resuming,
    ) -> Result<(), Halt> {
        if begun.is_none() {
            // A copy may be compressed.
            if *kind == PlaceKind::Itself {
                to.position.check_size(self.rows.input.file_size())?;
            }
            match self.begin::<T>(to.position.offset()) {
                Err(Halt::Busy) => return Err(Halt::Busy),
                result => *begun = Some(result),
            }
        }
        if let Some(opening) = to.opening.filter(|_| !*has_passed_opening) {
            self.rows.input.pass(opening)?;
            *has_passed_opening = true;
        }
        match self.rows.input.resume(&to.position) {
            Err(Halt::Failed(fault))
                if matches!(fault.kind(), ReadErrorKind::Replaced)
                    && *kind == PlaceKind::ShortCopy
                    && self.rows.input.offset() < to.position.offset() => {}
            result => result?,
        }
        self.rows.may_have_zeros = self.opening.is_none();
        begun.take().unwrap_or(Ok(()))
    }

    /// Reads what comes before the records, but stops at the offset `end`.
    fn begin<T: DeserializeOwned>(&mut self, end: u64) -> Result<(), Halt> {
        for _ in 0..MAX_SKIPPED {
            let is_cut = self.pending.is_cut;
            if self.format.has_begun() && !is_cut || self.rows.input.offset() >= end {
                return Ok(());
            }
            match self.step::<T>() {
                Ok(_) => {}
                Err(Halt::Bad(_)) if is_cut => {}
                Err(Halt::Waiting | Halt::Ended) => return Err(ReadErrorKind::Replaced.into()),
                Err(halt) => return Err(halt),
            }
        }
        Err(Halt::Busy)
    }

    /// See [`Format::try_next`].
    #[inline(always)]
    pub(super) fn try_next<T: DeserializeOwned>(&mut self) -> Option<T> {
        self.opening?;
        self.format.try_next(&mut self.rows, &mut self.dialect, &self.settings)
    }

    #[inline]
    pub(super) fn next<T: DeserializeOwned>(&mut self) -> Result<T, Halt> {
        for _ in 0..MAX_SKIPPED {
            let next = match self.opening {
                Some(_) => self.format.next(&mut self.rows, &mut self.dialect, &self.settings),
                None => self.step_to_first_row(),
            };
            if let Some(record) = next? {
                return Ok(record);
            }
        }
        Err(Halt::Busy)
    }

    #[cold]
    fn step_to_first_row<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Halt> {
        let is_cut = self.pending.is_cut;
        let next = self.step();
        if matches!(next, Ok(Some(_)) | Err(Halt::Bad(_))) {
            (self.opening, self.rows.may_have_zeros) =
                (Some(self.rows.input.position().mark()), false);
        }
        if let Err(Halt::Bad(fault)) = &next
            && let Some(kind) =
                F::blame_file(fault.row(), self.rows.input.unread()).filter(|_| !is_cut)
        {
            return Err(Halt::Failed(Fault::new(kind).at_line(self.rows.last_line)));
        }
        next
    }

    /// As [`Format::next`], for the rows up to the first record.
    #[cold]
    fn step<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Halt> {
        if self.pending.is_cut || self.pending.header.is_some() {
            return self.take_over::<T>().map(|()| None);
        }
        let had_begun = self.format.has_begun();
        let next = self.format.next(&mut self.rows, &mut self.dialect, &self.settings);
        if !had_begun
            && self.format.has_begun()
            && self.settings.has_header
            && self.rows.last_line == 1
        {
            self.header = Some(self.rows.last_text());
        }
        next
    }

    /// Goes by the header of the generation before, unless this one has it too.
    fn take_over<T: DeserializeOwned>(&mut self) -> Result<(), Halt> {
        self.rows.find(None)?;
        let Sequel { header, is_cut } = std::mem::take(&mut self.pending);
        if let Some((text, dialect)) = header {
            if self.rows.lossy_text() == text {
                return Ok(());
            }
            let mut rows = Rows::new(Input::of_text(format!("{text}\n")), usize::MAX);
            self.dialect = self.dialect.or(dialect);
            while !self.format.has_begun() {
                match self.format.next::<T>(&mut rows, &mut self.dialect, &self.settings) {
                    Ok(_) | Err(Halt::Busy) => {}
                    Err(Halt::Ended) => return Err(ReadErrorKind::Empty.into()),
                    Err(halt) => return Err(halt),
                }
            }
            self.header = Some(text);
        }
        if is_cut && self.rows.line() == 1 {
            return Err(self.rows.refuse(Fault::new(ReadErrorKind::CutShort)));
        }
        Ok(())
    }

    /// The header for the next generation, if that should have none.
    pub(super) fn header(&self) -> Option<(String, Dialect)> {
        self.header.clone().map(|text| (text, self.dialect)).or_else(|| self.pending.header.clone())
    }

    /// How much content has been consumed, and how much more has been read.
    pub(super) fn extent(&self) -> (u64, &[u8]) {
        (self.rows.input.offset(), self.rows.input.unread())
    }

    pub(super) fn is_gzip(&self) -> bool {
        self.rows.input.is_gzip()
    }

    pub(super) fn last_line(&self) -> u64 {
        self.rows.last_line
    }

    pub(super) fn disk(&self) -> Option<&Disk> {
        self.rows.input.disk()
    }

    /// What follows the last whole row of a file that has ended, unless that is half a header.
    pub(super) fn take_torn(&mut self) -> Option<Torn> {
        let is_row =
            self.format.has_begun() || self.pending.header.is_some() || !self.settings.has_header;
        is_row.then(|| self.rows.take_torn())?
    }

    pub(super) fn save(&self) -> Saved {
        if let Some((goal, _)) = self.goal() {
            return goal.clone();
        }
        // Before the records there is nothing to lose by starting again.
        let (position, dialect) = if self.format.has_begun() || self.opening.is_some() {
            (self.rows.input.position(), Dialect { encoding: self.rows.encoding(), ..self.dialect })
        } else {
            (Position::default(), Dialect::default())
        };
        let start = self.disk().map(|disk| Saved::start_of(disk.stat())).unwrap_or_default();
        Saved { position, dialect, opening: self.opening, sequel: self.sequel.clone(), ..start }
    }
}
