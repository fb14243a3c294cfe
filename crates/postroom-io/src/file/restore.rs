//! Matches saved positions to the files that a source is given, which may have been renamed.

use std::collections::BTreeMap;
use std::path::Path;

use postroom::{BoxError, RestoreContext};

use super::origin::Origin;
use super::saved::{FILES, Saved};
use crate::error::{ReadError, ReadErrorKind};
use crate::input::{Disk, begins_with};

/// Two files that are alike for this many bytes are not so by chance.
const MIN_TO_PROVE_COPY: u64 = 1024;

/// A position, and the task that is to go on from it unless the number of tasks has changed.
pub(super) type Restored = (Saved, Option<usize>);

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
    for (origin, claim) in origins.iter().zip(&mut claimed) {
        if let (None, Some(disk)) = (&claim, &origin.opened) {
            *claim =
                claim_moved(disk, &mut files).map_err(|kind| ReadError::new(&origin.path, kind))?;
        }
    }
    // One that is still there may have been given in another spelling, and would be read twice.
    match files.iter().find(|(name, (saved, _))| !saved.finished || Path::new(name).exists()) {
        Some((name, _)) => Err(ReadError::new(name, ReadErrorKind::NotGiven).into()),
        None => Ok(claimed),
    }
}

/// Takes out the file that has gone from its path, and was renamed or copied to `disk`. That would
/// else pass for a new file, and be read again.
fn claim_moved(
    disk: &Disk,
    files: &mut BTreeMap<String, Restored>,
) -> Result<Option<Restored>, ReadErrorKind> {
    let mut take = |is_match: &dyn Fn(&Saved) -> bool| {
        let has_moved = |name: &String, (saved, _): &mut Restored| {
            is_match(saved)
                && !Path::new(name).exists()
                && saved.opening.is_some_and(|it| begins_with(disk, it, saved.dialect))
        };
        files.extract_if(.., has_moved).next()
    };
    let now = disk.stat();
    let is_renamed =
        |it: &Saved| it.modified == Some(now.modified) || it.created.is_some() && it.is_of(now);
    if let Some((_, restored)) = take(&is_renamed) {
        return Ok(Some(restored));
    }
    match take(&|it| {
        it.sample.is_some() && it.sample == disk.sample_of_start(it.position.file_size())
    }) {
        Some((name, (saved, _))) if saved.position.offset() < MIN_TO_PROVE_COPY => {
            Err(ReadErrorKind::MayBeCopy { original: name.into() })
        }
        copy => Ok(copy.map(|(_, restored)| restored)),
    }
}
