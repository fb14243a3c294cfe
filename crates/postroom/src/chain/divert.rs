//! A chain whose side output goes to a chain of its own, which ends in a sink.

use std::convert::Infallible;
use std::ops::Range;

use postroom_mailbox::Timestamp;

use super::{Chain, Read, ReadRequest, Visit};
use crate::event_time::TimeSignal;
use crate::operator::Either;
use crate::runtime::{Downstream, Nowhere, Push, Runtime};

/// The [`Chain`] that [`Stream::divert`](crate::Stream::divert) makes.
// It has a name since an opaque type would hold on to all that the side's closure borrows.
#[derive(derive_more::Debug)]
#[debug("Divert")]
pub struct Divert<C, Side> {
    up: C,
    side: Branch<Side>,
}

struct Branch<Side> {
    chain: Side,
    stages: Range<usize>,
}

impl<C, Side> Divert<C, Side> {
    pub(crate) fn new(up: C, side: Side, stages: Range<usize>) -> Self {
        Self { up, side: Branch { chain: side, stages } }
    }
}

impl<T, C, Side> Chain<T> for Divert<C, Side>
where
    C: Chain<Either<T, Side::In>>,
    Side: Chain<Infallible>,
{
    type In = C::In;

    #[inline(always)]
    fn push(&mut self, item: Push<C::In>, down: &mut impl Downstream<T>, rt: &mut Runtime) {
        self.up.push(item, &mut Fork { side: &mut self.side, down }, rt);
    }

    #[inline(always)]
    fn read(
        &mut self,
        request: ReadRequest,
        down: &mut impl Downstream<T>,
        rt: &mut Runtime,
    ) -> Read {
        self.up.read(request, &mut Fork { side: &mut self.side, down }, rt)
    }

    fn with_stage(&mut self, index: usize, down: &mut impl Downstream<T>, visit: Visit<'_>) {
        if self.side.stages.contains(&index) {
            self.side.chain.with_stage(index, &mut Nowhere, visit);
        } else {
            self.up.with_stage(index, &mut Fork { side: &mut self.side, down }, visit);
        }
    }

    fn has_room(&self) -> bool {
        self.up.has_room() && self.side.chain.has_room()
    }

    fn renumber(&mut self, offset: usize) {
        self.up.renumber(offset);
        self.side.chain.renumber(offset);
        self.side.stages = self.side.stages.start + offset..self.side.stages.end + offset;
    }
}

struct Fork<'a, Side, D> {
    side: &'a mut Branch<Side>,
    down: &'a mut D,
}

impl<T, Side, D> Downstream<Either<T, Side::In>> for Fork<'_, Side, D>
where
    Side: Chain<Infallible>,
    D: Downstream<T>,
{
    #[inline(always)]
    fn record(&mut self, record: Either<T, Side::In>, time: Option<Timestamp>, rt: &mut Runtime) {
        match record {
            Either::Left(main) => self.down.record(main, time, rt),
            Either::Right(side) => self.side.chain.push(Push::Record(side, time), &mut Nowhere, rt),
        }
    }

    fn signal(&mut self, signal: TimeSignal, rt: &mut Runtime) {
        self.side.chain.push(Push::Signal(signal), &mut Nowhere, rt);
        self.down.signal(signal, rt);
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.down.has_room() && self.side.chain.has_room()
    }

    fn catch_up(&mut self, rt: &mut Runtime) {
        self.down.catch_up(rt);
        for index in self.side.stages.clone().rev() {
            self.side.chain.with_stage(index, &mut Nowhere, &mut |stage| stage.catch_up(rt));
        }
    }
}
