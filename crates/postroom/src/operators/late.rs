//! What becomes of late records. It is a type, because it decides the type of the output.

use crate::operator::Either;

/// The output of an operator that makes an `R` from records of `T`.
pub(crate) trait Lateness<R, T>: 'static {
    type Out: 'static;

    fn result(result: R) -> Self::Out;
    fn late(record: T) -> Option<Self::Out>;
}

pub(crate) struct DropLate;

impl<R: 'static, T> Lateness<R, T> for DropLate {
    type Out = R;

    fn result(result: R) -> R {
        result
    }

    fn late(_: T) -> Option<R> {
        None
    }
}

pub(crate) struct EmitLate;

impl<R: 'static, T: 'static> Lateness<R, T> for EmitLate {
    type Out = Either<R, T>;

    fn result(result: R) -> Self::Out {
        Either::Left(result)
    }

    fn late(record: T) -> Option<Self::Out> {
        Some(Either::Right(record))
    }
}
