//! The two kinds of sink, as one argument.

use std::convert::Infallible;

use super::two_phase::{TwoPhase, TwoPhaseSink};
use crate::operator::Operator;

/// What [`Stream::sink`](crate::Stream::sink) takes: a [`TwoPhaseSink`], or an [`Operator`] that
/// emits nothing. `Kind` says which, and is inferred. It is not for others to implement.
pub trait IntoSink<T, Kind>: Sealed<Kind> {
    #[doc(hidden)]
    type Operator: Operator<In = T, Out = Infallible>;

    #[doc(hidden)]
    fn into_operator(self) -> Self::Operator;
}

pub trait Sealed<Kind> {}

#[derive(Debug)]
pub enum AsOperator {}

#[derive(Debug)]
pub enum AsTwoPhase {}

impl<O: Operator<Out = Infallible>> Sealed<AsOperator> for O {}

impl<O: Operator<Out = Infallible>> IntoSink<O::In, AsOperator> for O {
    type Operator = O;

    fn into_operator(self) -> O {
        self
    }
}

impl<S: TwoPhaseSink> Sealed<AsTwoPhase> for S {}

impl<S: TwoPhaseSink> IntoSink<S::In, AsTwoPhase> for S {
    type Operator = TwoPhase<S>;

    fn into_operator(self) -> TwoPhase<S> {
        TwoPhase::new(self)
    }
}
