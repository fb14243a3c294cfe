//! The types that are known to come back as written, so that no value of them need be read back.

use std::any::TypeId;

/// Whether `T` is such a type. The answer is a constant, so a caller's other branch compiles away.
#[inline(always)]
pub(crate) fn is_plain<T: 'static>() -> bool {
    macro_rules! is_any_of {
        ($($plain:ty),*) => { $(TypeId::of::<T>() == TypeId::of::<$plain>())||* };
    }
    is_any_of!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, bool, String)
}
