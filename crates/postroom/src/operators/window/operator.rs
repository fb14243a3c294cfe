//! The window operator: one table entry for each key and window, with one timer to fire it.

use std::ops::RangeInclusive;
use std::task::Poll;

use postroom_mailbox::{BoxError, Timestamp};

use super::{Aggregate, Windowed, Windows};
use crate::checkpoint::Barrier;
use crate::operator::{Context, KeyedStore, Operator, Private};
use crate::state::{AnyTable, KeySelector, Namespace, RestoreContext, SnapshotContext, Timer};

const SIZE: &str = "postroom.window-size";

pub(crate) struct WindowOperator<S: KeySelector<A::In>, A: Aggregate> {
    selector: S,
    windows: Windows,
    aggregate: A,
    /// The window of the last record. The next is most likely in it too, which saves a division.
    recent: RangeInclusive<Timestamp>,
    /// Entries are told apart by their window's last millisecond.
    store: KeyedStore<S::Key, Timestamp, A::Accumulator>,
}

impl<S: KeySelector<A::In>, A: Aggregate> WindowOperator<S, A> {
    pub(crate) fn new(selector: S, windows: Windows, aggregate: A) -> Self {
        let recent = Timestamp::MAX..=Timestamp::MIN;
        Self { selector, windows, recent, store: KeyedStore::new(aggregate.schema()), aggregate }
    }

    #[inline(never)]
    fn fire(
        &mut self,
        mut cx: Context<'_, Windowed<S::Key, A::Out>>,
    ) -> Poll<Result<(), BoxError>> {
        self.store.fire(&mut cx, |_, last, pane, cx| {
            if let Some(accumulator) = pane.clear() {
                let (window, value) =
                    (self.windows.window_of(last), self.aggregate.result(&accumulator));
                cx.emit(Windowed { key: pane.key().clone(), window, value });
            }
            Poll::Ready(Ok(()))
        })
    }
}

#[cold]
fn no_timestamp() -> BoxError {
    "a record has no timestamp, so it belongs to no window; give its source `EventTime::of`".into()
}

impl<S, A> Operator for WindowOperator<S, A>
where
    S: KeySelector<A::In>,
    A: Aggregate,
{
    type In = A::In;
    type Out = Windowed<S::Key, A::Out>;

    #[inline(always)]
    fn on_record(
        &mut self,
        record: A::In,
        cx: &mut Context<'_, Self::Out>,
    ) -> Result<(), BoxError> {
        let time = cx.timestamp().ok_or_else(no_timestamp)?;
        if !self.recent.contains(&time) {
            self.recent = self.windows.window_of(time).start..=self.windows.last_of(time);
        }
        let last = *self.recent.end();
        if last <= cx.watermark() {
            cx.count_late_record();
            return Ok(());
        }
        self.store.table.access(
            record,
            &self.selector,
            last,
            #[inline(always)]
            |record, pane| {
                if pane.get().is_none() {
                    pane.set_timer(Timer::event(last));
                }
                self.aggregate.add(pane.or_insert_with(|| self.aggregate.create()), record);
            },
        );
        Ok(())
    }

    #[inline]
    fn on_watermark(&mut self, cx: &mut Context<'_, Self::Out>) -> Result<(), BoxError> {
        self.store.on_watermark(cx.watermark());
        Ok(())
    }

    #[inline(always)]
    fn poll_ready(&mut self, cx: &mut Context<'_, Self::Out>) -> Poll<Result<(), BoxError>> {
        if self.store.needs_attention() { self.fire(cx.at(None)) } else { Poll::Ready(Ok(())) }
    }

    /// Windows that are due but have not fired are saved, so the barrier need not wait for them.
    fn before_barrier(
        &mut self,
        _: &Barrier,
        _: &mut Context<'_, Self::Out>,
    ) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        cx.save_reserved(SIZE, &self.windows.size)?;
        Ok(self.store.snapshot(cx)?)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        if let Some(saved) = cx.load::<i64>(SIZE)?.filter(|saved| *saved != self.windows.size) {
            let found = self.windows.size;
            return Err(format!(
                "state `{}` was saved with a window size of {saved} ms, but now has {found} ms; \
                 change the size back, or rename the operator to start it empty",
                Timestamp::STATE_NAME
            )
            .into());
        }
        Ok(self.store.restore(cx)?)
    }

    fn prefetch<'a>(
        &self,
        records: impl Iterator<Item = (&'a A::In, Option<Timestamp>)>,
        _: Private,
    ) {
        let panes =
            records.filter_map(|(record, time)| Some((record, self.windows.last_of(time?))));
        self.store.table.prefetch(&self.selector, panes);
    }

    fn table(&mut self) -> Option<&mut dyn AnyTable> {
        Some(&mut self.store.table)
    }
}
