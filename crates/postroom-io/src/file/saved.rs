//! What a snapshot holds of a source's files.

use std::collections::BTreeMap;
use std::path::Path;

use postroom::{BoxError, RestoreContext, SnapshotContext};
use serde::{Deserialize, Serialize};

use super::origin::Origin;
use super::trail::Trail;
use crate::dialect::Dialect;
use crate::error::{ReadError, ReadErrorKind};
use crate::input::{Disk, Mark, Position, Stat, Torn, begins_with};

const FILES: &str = "files";
/// Two files that are alike for this many bytes are not so by chance.
const TELLING: u64 = 1024;

/// All that is needed to go on with one file. It does not depend on the source's other files.
///
/// Snapshots hold this by field name: never change a field, and give new ones a default.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Saved {
    pub(super) position: Position,
    pub(super) dialect: Dialect,
    /// The file up to the end of its first row, by which a copy of it is known.
    pub(super) opening: Option<Mark>,
    /// What finds a followed file after it has been renamed.
    pub(super) identity: Option<u64>,
    /// It was read to its end.
    pub(super) finished: bool,
    /// The [`sample`](crate::input::Disk::sample) of a finished file, which spares reading it again.
    #[serde(default)]
    pub(super) sample: Option<u32>,
    #[serde(default)]
    pub(super) original: Option<Original>,
    /// What earlier generations ended in, and is yet to be given as bad rows.
    #[serde(default)]
    pub(super) torn: Vec<Torn>,
    /// This tells the file from a later one that is given its identity.
    #[serde(default)]
    pub(super) created: Option<u64>,
    /// When a finished file was last modified, by which it is known under another name.
    #[serde(default)]
    pub(super) modified: Option<u64>,
    #[serde(default)]
    pub(super) trail: Option<Trail>,
    #[serde(default)]
    pub(super) sequel: Sequel,
}

/// What a generation takes over from the one before, if the log was truncated under its writer.
///
/// Snapshots hold this by field name: never change a field, and give new ones a default.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Sequel {
    /// The header, which the writer does not know to write again, and its dialect.
    pub(super) header: Option<(String, Dialect)>,
    /// The first line is the rest of a row.
    pub(super) is_cut: bool,
}

/// A generation that has gone from the folder, so that the next may be a longer copy of it.
///
/// Snapshots hold this by field name: never change a field, and give new ones a default.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Original {
    /// After its last whole row, or if it had none, after its torn one.
    pub(super) position: Position,
    pub(super) dialect: Dialect,
    pub(super) opening: Option<Mark>,
}

impl Saved {
    pub(super) fn start_of(file: Stat) -> Self {
        Self { identity: Some(file.identity), created: file.created, ..Self::default() }
    }

    pub(super) fn is_of(&self, file: Stat) -> bool {
        self.identity == Some(file.identity)
            && self.created.zip(file.created).is_none_or(|(own, other)| own == other)
    }

    pub(super) fn is_of_disk(&self, disk: Option<&Disk>) -> bool {
        disk.is_some_and(|it| self.is_of(it.stat()))
    }

    /// Whether the file of `origin` has the same first row.
    fn begins_like(&self, origin: &Origin) -> bool {
        let both = origin.opened.as_ref().zip(self.opening);
        both.is_some_and(|(disk, opening)| begins_with(disk, opening, self.dialect))
    }

    pub(super) fn into_original(self) -> Original {
        Original { position: self.position, dialect: self.dialect, opening: self.opening }
    }
}

impl From<Original> for Saved {
    fn from(Original { position, dialect, opening }: Original) -> Self {
        Self { position, dialect, opening, ..Self::default() }
    }
}

pub(super) fn save(
    files: impl Iterator<Item = (String, Saved)>,
    cx: &mut SnapshotContext<'_>,
) -> Result<(), BoxError> {
    Ok(cx.save(FILES, &files.collect::<BTreeMap<_, _>>())?)
}

/// With the task that is to go on with the file, unless the number of tasks has changed.
pub(super) type Restored = (Saved, Option<usize>);

/// Finds a finished file that has gone, and whose content `origin` begins with.
fn claim_copy(
    origin: &Origin,
    files: &mut BTreeMap<String, Restored>,
) -> Result<Option<Restored>, BoxError> {
    let is_copy = |name: &String, (saved, _): &mut Restored| {
        let sample = || origin.opened.as_ref()?.sample_of_start(saved.position.file_size());
        saved.sample.is_some()
            && saved.begins_like(origin)
            && saved.sample == sample()
            && !Path::new(name).exists()
    };
    match files.extract_if(.., is_copy).next() {
        Some((name, (saved, _))) if saved.position.offset() < TELLING => Err(format!(
            "{} has the few rows that {name} had, and may be a copy of it or a new file; if it is a copy, \
             give it the old name, and if it is new, give the source the old file too",
            origin.name()
        )
        .into()),
        copy => Ok(copy.map(|(_, restored)| restored)),
    }
}

/// What any task saved for each of `origins`.
pub(super) fn load(
    origins: &[Origin],
    cx: &mut RestoreContext<'_>,
) -> Result<Vec<Option<Restored>>, BoxError> {
    let mut files = BTreeMap::new();
    for (task, saved) in cx.load_all::<BTreeMap<String, Saved>>(FILES)?.into_iter().enumerate() {
        let task = (!cx.is_rescaled()).then_some(task);
        files.extend(saved.into_iter().map(|(name, saved)| (name, (saved, task))));
    }
    // A lone file needs no name to be matched by, so it may move. But a finished one may have made
    // way for the next.
    if let ([only], 1) = (origins, files.len())
        && only.is_file()
        && files.values().all(|(saved, _)| !saved.finished)
    {
        return Ok(files.into_values().map(Some).collect());
    }

    let claim = |origin: &Origin| origin.is_file().then(|| files.remove(&origin.name()))?;
    let mut claimed = Vec::from_iter(origins.iter().map(claim));
    // A finished file that has been renamed would pass for a new one.
    for (origin, claim) in origins.iter().zip(&mut claimed).filter(|(_, claim)| claim.is_none()) {
        let Some(now) = origin.opened.as_ref().map(Disk::stat) else { continue };
        let has_moved = |name: &String, (saved, _): &mut Restored| {
            (saved.modified == Some(now.modified) || saved.created.is_some() && saved.is_of(now))
                && !Path::new(name).exists()
                && saved.begins_like(origin)
        };
        *claim = files.extract_if(.., has_moved).next().map(|(_, restored)| restored);
        if claim.is_none() {
            *claim = claim_copy(origin, &mut files)?;
        }
    }
    // One that is still there may have been given in another spelling, and would be read twice.
    match files.iter().find(|(name, (saved, _))| !saved.finished || Path::new(name).exists()) {
        Some((name, _)) => Err(ReadError::new(name, ReadErrorKind::NotGiven).into()),
        None => Ok(claimed),
    }
}
