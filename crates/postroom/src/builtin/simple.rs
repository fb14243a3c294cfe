//! Operators that are one closure.
//!
//! They are named structs because a closure written inside a builder method would carry the whole
//! chain's type, and so double it at each stage.

use std::convert::Infallible;
use std::marker::PhantomData;

use postroom_mailbox::BoxError;

use crate::operator::{Context, Either, Operator};

pub(crate) struct Map<T, F>(pub(crate) F, pub(crate) PhantomData<fn(T)>);

impl<T: 'static, U: 'static, F: FnMut(T) -> U + 'static> Operator for Map<T, F> {
    type In = T;
    type Out = U;

    #[inline(always)]
    fn on_record(&mut self, record: T, cx: &mut Context<'_, U>) -> Result<(), BoxError> {
        cx.emit(self.0(record));
        Ok(())
    }
}

pub(crate) struct Filter<T, F>(pub(crate) F, pub(crate) PhantomData<fn(T)>);

impl<T: 'static, F: FnMut(&T) -> bool + 'static> Operator for Filter<T, F> {
    type In = T;
    type Out = T;

    #[inline(always)]
    fn on_record(&mut self, record: T, cx: &mut Context<'_, T>) -> Result<(), BoxError> {
        if self.0(&record) {
            cx.emit(record);
        }
        Ok(())
    }
}

pub(crate) struct FilterMap<T, F>(pub(crate) F, pub(crate) PhantomData<fn(T)>);

impl<T: 'static, U: 'static, F: FnMut(T) -> Option<U> + 'static> Operator for FilterMap<T, F> {
    type In = T;
    type Out = U;

    #[inline(always)]
    fn on_record(&mut self, record: T, cx: &mut Context<'_, U>) -> Result<(), BoxError> {
        if let Some(converted) = self.0(record) {
            cx.emit(converted);
        }
        Ok(())
    }
}

pub(crate) struct Inspect<T, F>(pub(crate) F, pub(crate) PhantomData<fn(T)>);

impl<T: 'static, F: FnMut(&T) + 'static> Operator for Inspect<T, F> {
    type In = T;
    type Out = T;

    #[inline(always)]
    fn on_record(&mut self, record: T, cx: &mut Context<'_, T>) -> Result<(), BoxError> {
        self.0(&record);
        cx.emit(record);
        Ok(())
    }
}

/// Emits each record to both sides of a [`Divert`](crate::Divert).
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Tee<T>(pub(crate) PhantomData<fn(T)>);

impl<T: Clone + 'static> Operator for Tee<T> {
    type In = T;
    type Out = Either<T, T>;

    #[inline(always)]
    fn on_record(&mut self, record: T, cx: &mut Context<'_, Either<T, T>>) -> Result<(), BoxError> {
        cx.emit(Either::Right(record.clone()));
        cx.emit(Either::Left(record));
        Ok(())
    }
}

pub(crate) struct ForEach<T, F>(pub(crate) F, pub(crate) PhantomData<fn(T)>);

impl<T: 'static, F: FnMut(T) -> Result<(), BoxError> + 'static> Operator for ForEach<T, F> {
    type In = T;
    type Out = Infallible;

    #[inline(always)]
    fn on_record(&mut self, record: T, _: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.0(record)
    }
}
