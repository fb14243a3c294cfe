//! From a plan that is read at run time to a chain.

use std::fs;
use std::path::Path;
use std::time::Duration;

use postroom::{BoxError, Stream};
use serde::Deserialize;

use crate::operators::{Batch, Totals};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    AtLeast(u64),
    Times(u64),
    TotalWhenQuietForMs(u32),
}

pub(crate) fn read(path: &Path) -> Result<Vec<Step>, BoxError> {
    let read = || -> Result<_, BoxError> { Ok(serde_json::from_slice(&fs::read(path)?)?) };
    read().map_err(|error| format!("cannot read the plan {}: {error}", path.display()).into())
}

/// Every arm has the same type, because `boxed` hides the chain's.
pub(crate) fn apply(plan: &[Step], batches: Stream<Batch>) -> Stream<Batch> {
    plan.iter().enumerate().fold(batches, |batches, (place, step)| match *step {
        Step::AtLeast(least) => batches
            .map(move |mut batch| {
                batch.retain(|(_, value)| *value >= least);
                batch
            })
            .boxed(),
        Step::Times(factor) => batches
            .map(move |mut batch| {
                batch.iter_mut().for_each(|(_, value)| *value = value.saturating_mul(factor));
                batch
            })
            .boxed(),
        Step::TotalWhenQuietForMs(millis) => {
            let totals = Totals::new(Duration::from_millis(millis.into()));
            batches.process(&format!("totals-{place}"), totals).boxed()
        }
    })
}
