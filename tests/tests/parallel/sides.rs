//! How far one side of a `connect` gets ahead of the other.

use std::cell::Cell;
use std::iter::StepBy;
use std::ops::Range;

use postroom::{BoxError, Either, Job, Next, Source, SourceContext};
use postroom_tests::*;

use crate::time;

/// Every task's share is the same numbers.
struct Counted(StepBy<Range<i64>>);

impl Source for Counted {
    type Out = i64;

    fn reads_its_share(&self) -> bool {
        true
    }

    fn has_end(&self) -> bool {
        true
    }

    fn poll_next(&mut self, cx: &mut SourceContext<'_>) -> Result<Next<i64>, BoxError> {
        let _ = cx.share();
        Ok(self.0.next().map_or(Next::End, Next::Record))
    }
}

#[test]
fn a_sparse_side_does_not_run_ahead_in_a_replay() {
    let job = Job::parallel("job", 2, |worker| {
        let [dense, sparse] = [("dense", 1), ("sparse", 10)].map(|(name, step)| {
            worker.read(Counted((0..20_000).step_by(step)), time().disorder(ms(0))).named(name)
        });
        let latest = Cell::new(0);
        Ok(dense.connect(sparse).for_each("out", move |record| {
            match record {
                Either::Left(n) => latest.set(n),
                Either::Right(n) => assert!(n < latest.get() + 2000, "{n} after {latest:?}"),
            }
            Ok(())
        }))
    });
    assert_eq!(job.run().unwrap().records(), 44_000);
}
