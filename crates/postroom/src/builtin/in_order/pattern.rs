//! "A, then B within a time": an A goes at its first B or at its deadline, and a B once no A waits for it.

use std::marker::PhantomData;
use std::time::Duration;

use postroom_mailbox::Timestamp;

use crate::builtin::by_time::{ByTime, Place, Side};
use crate::builtin::release::Release;
use crate::operator::Either;

pub(crate) struct FollowedBy<A, B, F> {
    pub(crate) within: Duration,
    pub(crate) outcome: F,
    pub(crate) types: PhantomData<fn(A, B)>,
}

impl<A: 'static, B: 'static, U, F: FnMut(A, Option<&B>) -> U> Release for FollowedBy<A, B, F> {
    type Sides = Either<A, B>;
    type Out = U;

    const KIND: &'static str = "followed_by";

    fn next(&self, kept: &ByTime<Either<A, B>>) -> Option<(Timestamp, Place)> {
        match [Side::Left, Side::Right].map(|side| Some(kept.first(side)?.0)) {
            [Some(a), Some(b)] if a.1 <= b.1 => Some((b.1.min(a.1 + self.within), a)),
            [Some(a), None] => Some((a.1 + self.within, a)),
            [_, b] => b.map(|b| (b.1, b)),
        }
    }

    fn release(
        &mut self,
        record: Either<A, B>,
        a: Place,
        kept: &ByTime<Either<A, B>>,
    ) -> Option<U> {
        let record = record.left()?;
        let b = kept.first(Side::Right).filter(|(b, _)| b.1 <= a.1 + self.within);
        Some((self.outcome)(record, b.and_then(|(_, b)| b.as_ref().right())))
    }
}
