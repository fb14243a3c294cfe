//! Turns each record into any number, pausing for room.

use std::iter::Peekable;
use std::marker::PhantomData;
use std::task::Poll;

use postroom_mailbox::{BoxError, Timestamp};

use crate::operator::{Context, Operator};

/// An iterator cannot be saved, so a barrier waits for the current one to end.
pub(crate) struct FlatMap<T, F, I: IntoIterator> {
    expand: F,
    current: Option<(Peekable<I::IntoIter>, Option<Timestamp>)>,
    input: PhantomData<fn(T)>,
}

impl<T, F, I: IntoIterator> FlatMap<T, F, I> {
    pub(crate) fn new(expand: F) -> Self {
        Self { expand, current: None, input: PhantomData }
    }
}

impl<T, F, I> Operator for FlatMap<T, F, I>
where
    T: 'static,
    F: FnMut(T) -> I + 'static,
    I: IntoIterator + 'static,
{
    type In = T;
    type Out = I::Item;

    #[inline(always)]
    fn on_record(&mut self, record: T, cx: &mut Context<'_, I::Item>) -> Result<(), BoxError> {
        self.current = Some(((self.expand)(record).into_iter().peekable(), cx.timestamp()));
        Ok(())
    }

    #[inline(always)]
    fn poll_ready(&mut self, cx: &mut Context<'_, I::Item>) -> Poll<Result<(), BoxError>> {
        if let Some((records, timestamp)) = &mut self.current {
            while let Some(record) = records.next_if(|_| cx.has_room()) {
                cx.at(*timestamp).emit(record);
            }
            if records.peek().is_some() {
                return Poll::Pending;
            }
            self.current = None;
        }
        Poll::Ready(Ok(()))
    }
}
