//! The window operator: tells the time of each record, and hands it to its kind of window.

use std::marker::PhantomData;
use std::task::Poll;
use std::time::Duration;
use std::vec::Drain;

use postroom_mailbox::{BoxError, Timestamp};

use super::members::Members;
use super::panes::Panes;
use super::sessions::{self, SessionBackend};
use super::{Aggregate, Fired, Fold, WindowSpec, Windowed};
use crate::builtin::{Lateness, check_may_drop};
use crate::checkpoint::Barrier;
use crate::operator::{Context, LentTable, Operator, Runs, TaskContext, Waiting};
use crate::runtime::{Runtime, UsageError};
use crate::state::{
    KeySelector, RestoreContext, Session, Sessions, Slot, SnapshotContext, TimeDomain,
};

const HORIZON: &str = "postroom.window-horizon";

pub(super) struct WindowOperator<S: KeySelector<A::In>, A: Aggregate, L> {
    fold: Fold<S, A>,
    open: Open<S::Key, A::Accumulator>,
    /// The last millisecond of the latest session that may have fired.
    last_fired: Option<Timestamp>,
    lateness: PhantomData<L>,
}

enum Open<K, V> {
    Panes(Panes<K, V>),
    Sessions(SessionBackend<K, V>),
}

/// Evaluates `$body` with the backend of either kind, whose types differ.
macro_rules! with_backend {
    ($open:expr, $backend:ident => $body:expr) => {
        match &mut $open {
            Open::Panes(Panes { backend: $backend, .. }) => $body,
            Open::Sessions($backend) => $body,
        }
    };
}

impl<S, A, L> WindowOperator<S, A, L>
where
    S: KeySelector<A::In>,
    A: Aggregate,
    L: Lateness<Windowed<S::Key, A::Out>, A::In>,
{
    pub(super) fn new(selector: S, spec: WindowSpec, aggregate: A) -> Self {
        let open = if spec.layout.sessions {
            Open::Sessions(sessions::new(&spec, aggregate.schema()))
        } else {
            Open::Panes(Panes::new(&spec, aggregate.schema()))
        };
        let fold = Fold { selector, aggregate, spec };
        Self { fold, open, last_fired: None, lateness: PhantomData }
    }

    #[inline(never)]
    fn add(
        &mut self,
        record: A::In,
        guess: Option<Slot>,
        mut cx: Context<'_, L::Out>,
    ) -> Result<(), BoxError> {
        let (time, watermark) = match self.fold.spec.domain() {
            TimeDomain::Event => (
                cx.timestamp().ok_or(UsageError::NoTimestamp)?,
                with_backend!(self.open, it => it.table.watermark_of(&record, &self.fold.selector, cx.watermark())),
            ),
            TimeDomain::Processing => (cx.now(), Timestamp::MIN),
        };
        if L::DROPS && time <= watermark && self.is_left_out(&record, time, watermark, &cx) {
            check_may_drop(time, watermark, &cx)?;
        }
        let late = match &mut self.open {
            Open::Panes(panes) => panes.add(&self.fold, record, time, watermark),
            Open::Sessions(backend) => {
                sessions::add(backend, &self.fold, (record, guess), time, watermark)
            }
        };
        if let Some(record) = late {
            cx.count_late_record();
            L::late(record).into_iter().for_each(|late| cx.emit(late));
        }
        Ok(())
    }

    /// Whether a record behind the watermark may miss a window of its own, which was not allowed for.
    #[inline(never)]
    fn is_left_out(
        &self,
        record: &A::In,
        time: Timestamp,
        watermark: Timestamp,
        cx: &TaskContext<'_>,
    ) -> bool {
        let Fold { selector, spec, .. } = &self.fold;
        if spec.domain() == TimeDomain::Processing
            || spec.lateness > 0 && !cx.has_time_ended(watermark)
        {
            return false;
        }
        match &self.open {
            Open::Panes(panes) => panes.windows.has_fired_for(time, watermark),
            Open::Sessions(backend) => {
                let open = backend.table.get::<_, S>(&selector.key(record), Sessions, None);
                let is_inside = |it: &Session<_>| (it.start..=it.last).contains(&time);
                let ends = time + Duration::from_millis((spec.size - 1).unsigned_abs());
                (Some(time - Duration::from_millis(1)) <= self.last_fired || ends <= watermark)
                    && !open.is_some_and(|open| open.iter().any(is_inside))
            }
        }
    }

    #[inline(never)]
    fn fire(&mut self, mut cx: Context<'_, L::Out>) -> Poll<Result<(), BoxError>> {
        let emit = |fired: Fired<S::Key, A::Out>, cx: &mut Context<'_, L::Out>| {
            fired.into_iter().for_each(|(result, last)| cx.emit_at(L::result(result), last));
            Poll::Ready(Ok(()))
        };
        match &mut self.open {
            Open::Panes(Panes { backend, windows }) => backend.drain(&mut cx, |table, due, cx| {
                emit(windows.fire(&self.fold, table, due, || cx.watermark()), cx)
            }),
            Open::Sessions(backend) => backend.drain(&mut cx, |table, due, cx| {
                let fired = sessions::fire(&self.fold, table, due);
                self.last_fired = self.last_fired.max(fired.as_ref().map(|(_, last)| *last));
                emit(fired, cx)
            }),
        }
    }
}

impl<S, A, L> Operator for WindowOperator<S, A, L>
where
    S: KeySelector<A::In>,
    A: Aggregate,
    L: Lateness<Windowed<S::Key, A::Out>, A::In>,
{
    type In = A::In;
    type Out = L::Out;

    #[inline(always)]
    fn on_record(&mut self, record: A::In, cx: &mut Context<'_, L::Out>) -> Result<(), BoxError> {
        self.on_guessed_record(record, None, cx)
    }

    #[inline(always)]
    fn on_guessed_record(
        &mut self,
        record: A::In,
        guess: Option<Slot>,
        cx: &mut Context<'_, L::Out>,
    ) -> Result<(), BoxError> {
        match &mut self.open {
            Open::Panes(panes) if panes.is_timely(cx.timestamp()) => {
                panes.add_timely(&self.fold, record, guess);
                Ok(())
            }
            _ => self.add(record, guess, cx.at(cx.timestamp())),
        }
    }

    #[inline]
    fn on_watermark(&mut self, cx: &mut Context<'_, L::Out>) -> Result<(), BoxError> {
        if let Open::Panes(panes) = &mut self.open {
            panes.on_watermark(cx.watermark());
        }
        Ok(())
    }

    #[inline(always)]
    fn poll_ready(&mut self, cx: &mut Context<'_, L::Out>) -> Poll<Result<(), BoxError>> {
        if with_backend!(self.open, backend => backend.needs_attention()) {
            self.fire(cx.at(None))
        } else {
            Poll::Ready(Ok(()))
        }
    }

    /// Windows that are due but have not fired are saved, so the barrier need not wait for them.
    fn before_barrier(
        &mut self,
        _: &Barrier,
        _: &mut Context<'_, L::Out>,
    ) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.fold.spec.snapshot(cx)?;
        Members::of(&self.fold.aggregate).snapshot(cx)?;
        if let Open::Panes(Panes { backend, windows }) = &self.open
            && windows.horizon > backend.watermark()
        {
            cx.save_reserved(HORIZON, &windows.horizon)?;
        }
        Ok(())
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.fold.spec.restore(cx)?;
        Members::of(&self.fold.aggregate).restore(cx)?;
        self.last_fired = Some(cx.furthest).filter(|it| *it > Timestamp::MIN);
        if let Open::Panes(panes) = &mut self.open {
            let saved = cx.load_all::<Timestamp>(HORIZON)?;
            if self.fold.spec.domain() == TimeDomain::Event {
                panes.windows.horizon = saved.into_iter().fold(cx.furthest, Ord::max);
            }
        }
        Ok(())
    }

    const RUNS: Runs = Runs::keyed_by::<A::In, S>();

    #[inline]
    fn guess_slots(&self, run: &mut [Waiting<A::In>]) {
        match &self.open {
            Open::Panes(panes) => panes.guess_slots(&self.fold, run),
            Open::Sessions(backend) => {
                let records = run.iter_mut().map(|it| (&it.record, Sessions, &mut it.slot));
                backend.table.guess_all(&self.fold.selector, records);
            }
        }
    }

    #[inline(always)]
    fn absorb(&mut self, run: &mut Drain<'_, Waiting<A::In>>, rt: &mut Runtime) {
        if let Open::Panes(panes) = &mut self.open {
            panes.absorb(&self.fold, run, rt);
        }
    }

    #[inline(always)]
    fn keyed_table(&mut self) -> Option<LentTable<'_>> {
        Some(with_backend!(self.open, backend => backend.lend()))
    }
}
