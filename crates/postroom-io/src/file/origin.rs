//! One of the inputs that a source was given.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::task::Waker;

use super::Settings;
use super::generation::{self, Generation};
use crate::dialect::Encoding;
use crate::error::{ReadError, ReadErrorKind};
use crate::input::{Access, Charset, Disk, Halt, Input, Meter};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    File,
    Pipe,
    Stdin,
}

#[derive(Clone)]
pub(super) struct Origin {
    pub(super) path: PathBuf,
    kind: Kind,
    pub(super) meter: Meter,
    /// A copy of the source's settings, made when the task opens it.
    pub(super) settings: Settings,
    /// The file that was checked, until the task starts to read it.
    pub(super) opened: Option<Disk>,
}

impl Origin {
    fn new(path: &Path, kind: Kind) -> Self {
        let (meter, settings) = Default::default();
        Self { path: path.to_owned(), kind, meter, settings, opened: None }
    }

    pub(super) fn stdin() -> Self {
        Self::new("standard input".as_ref(), Kind::Stdin)
    }

    /// Checks that `path` can be read, as far as that is possible without waiting.
    pub(super) fn at(path: &Path, access: Access) -> Result<Self, ReadError> {
        if path.as_os_str() == "-" {
            return Ok(Self::stdin());
        }
        let error = |kind| ReadError::new(path, kind);
        let metadata = match fs::metadata(path) {
            // A log that has been rotated may not be there again until it has a row.
            Err(cause) if cause.kind() == NotFound && !generation::list(path, &[]).is_empty() => {
                return Ok(Self::new(path, Kind::File));
            }
            metadata => metadata.map_err(|cause| error(ReadErrorKind::Io(cause)))?,
        };
        if metadata.is_dir() {
            return Err(error(ReadErrorKind::NotAFile));
        }
        if !metadata.is_file() {
            return Ok(Self::new(path, Kind::Pipe));
        }
        let origin = Self::new(path, Kind::File);
        let disk = origin.open_file(path, access).map_err(error)?;
        // This refuses archives and the like. It presumes an encoding, since one may yet be set.
        let mut input = Input::of_file(disk.clone(), Charset::new(Some(Encoding::Utf8), None));
        match input.has_unread() {
            Ok(_) | Err(Halt::Busy) => Ok(Self { opened: Some(disk), ..origin }),
            Err(failure) => Err(origin.error(failure)),
        }
    }

    /// What is the same for every path to one file or pipe.
    #[cfg(unix)]
    pub(super) fn key(&self) -> Option<(u64, u64)> {
        use std::os::unix::fs::MetadataExt;

        let metadata = (self.kind != Kind::Stdin).then(|| fs::metadata(&self.path).ok())??;
        Some((metadata.dev(), metadata.ino()))
    }

    #[cfg(not(unix))]
    pub(super) fn key(&self) -> Option<PathBuf> {
        (self.kind != Kind::Stdin).then(|| fs::canonicalize(&self.path).ok())?
    }

    /// What its split and its position are called.
    pub(super) fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    pub(super) fn is_file(&self) -> bool {
        self.kind == Kind::File
    }

    /// Opens the generation that has the name, if one has.
    pub(super) fn live(&self) -> Result<Option<Disk>, ReadErrorKind> {
        match self.open_file(&self.path, Access::Followed) {
            Err(ReadErrorKind::Io(cause)) if cause.kind() == NotFound => Ok(None),
            result => result.map(Some),
        }
    }

    pub(super) fn open_file(&self, path: &Path, access: Access) -> Result<Disk, ReadErrorKind> {
        Disk::open(path, access, self.meter.clone()).map_err(ReadErrorKind::Io)
    }

    pub(super) fn open_pipe(&self, waker: &Waker) -> Result<Input, ReadErrorKind> {
        let path = (self.kind == Kind::Pipe).then(|| self.path.clone());
        let charset = Charset::new(self.settings.dialect.encoding, None);
        Input::of_pipe(path, self.meter.clone(), waker.clone(), charset).map_err(ReadErrorKind::Io)
    }

    /// The files that this one has been rotated to, oldest first.
    pub(super) fn generations(&self) -> Vec<Generation> {
        generation::list(&self.path, self.settings.rotated_into.as_slice())
    }

    /// The error for a bad row or a failure.
    pub(super) fn error(&self, halt: Halt) -> ReadError {
        let (Halt::Bad(fault) | Halt::Failed(fault)) = halt else {
            unreachable!("{halt} is no error")
        };
        fault.into_error(&self.path)
    }

    pub(super) fn tolerates(&self, halt: &Halt) -> bool {
        self.settings.tolerates_changes && halt.is_change()
    }

    /// Logs a warning if `halt` is a change that the user tolerates, and else returns it.
    pub(super) fn tolerate(&self, halt: impl Into<Halt>) -> Result<(), Halt> {
        let halt = halt.into();
        if !self.tolerates(&halt) {
            return Err(halt);
        }
        tracing::warn!(change = %self.error(halt), "reading on; rows may be skipped or repeated");
        Ok(())
    }
}
