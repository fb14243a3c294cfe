//! Tells apart the steps that store their records alike, but mean different things by them.

use postroom_mailbox::BoxError;

use crate::state::{RestoreContext, SnapshotContext};

const KIND: &str = "postroom.kind";

pub(super) fn save_kind(kind: &str, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
    Ok(cx.save_reserved(KIND, &kind.to_owned())?)
}

/// A snapshot that names no kind is taken to be of the kind `unnamed`.
pub(super) fn check_kind(
    kind: &str,
    unnamed: &str,
    cx: &mut RestoreContext<'_>,
) -> Result<(), BoxError> {
    match cx.load_alike::<String>(KIND)?.as_deref().unwrap_or(unnamed) {
        saved if saved == kind => Ok(()),
        saved => Err(format!(
            "it was saved as the step `{saved}`, but is now `{kind}`; change it back, or rename \
             the operator to start it empty"
        )
        .into()),
    }
}
