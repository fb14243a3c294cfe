//! Which ready-made aggregates saved a state. Its type does not tell: `min` and `max` have the same.

use postroom_mailbox::BoxError;

use super::Aggregate;
use crate::operator::Private;
use crate::state::{RestoreContext, SnapshotContext};

const AGGREGATE: &str = "postroom.aggregate";

/// The name of a user's closures, which may take over from any aggregate, or hand over to one.
pub(crate) const FOLD: &str = "fold";

pub(crate) struct Members {
    version: u32,
    names: Vec<&'static str>,
}

impl Members {
    pub(crate) fn of(aggregate: &impl Aggregate) -> Self {
        let mut names = Vec::new();
        aggregate.list_members(&mut names, Private);
        let version = if names.is_empty() { 0 } else { aggregate.schema().current_version() };
        Self { version, names }
    }

    pub(crate) fn snapshot(&self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        if self.names.iter().any(|name| *name != FOLD) {
            cx.save_reserved(AGGREGATE, &(self.version, self.names.join(", ")))?;
        }
        Ok(())
    }

    /// Refuses what other aggregates saved, unless it has been migrated.
    pub(crate) fn restore(&self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        let Some((version, saved)) = cx.load_alike::<(u32, String)>(AGGREGATE)? else {
            return Ok(());
        };
        let fits = |(old, new): (&str, &&str)| old == *new || old == FOLD || *new == FOLD;
        if version != self.version || saved.split(", ").zip(&self.names).all(fits) {
            return Ok(());
        }
        Err(format!(
            "its state was saved by the aggregate `{saved}`, but it now has `{}`; change it back, give it a \
             new version and a migration with `with_schema`, or rename the operator to start it empty",
            self.names.join(", ")
        )
        .into())
    }
}
