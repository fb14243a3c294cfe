//! Methods that exist only to give a compile error which names the remedy.

use super::Stream;

#[diagnostic::on_unimplemented(
    message = "this step keeps state for each key, but the stream has none",
    label = "needs a keyed stream",
    note = "add `.key_by(|record| ...)` before it, or for a window of all the records use `window_all`"
)]
pub trait IsKeyed {}

macro_rules! needs_a_key {
    ($($step:ident($($argument:ident),+);)+) => {
        impl<T, C, M> Stream<T, C, M> {$(
            #[doc(hidden)]
            pub fn $step<U, $($argument),+>(self, $(_: $argument),+) -> U
            where
                Self: IsKeyed,
            {
                unreachable!("no stream is keyed")
            }
        )+}
    };
}

needs_a_key! {
    window(A);
    aggregate(A, B);
    deduplicate(A, B);
    process_with(A, B);
    sort_by_time(A);
    interval_join(A, B, D);
    left_interval_join(A, B, D);
    right_interval_join(A, B, D);
    full_interval_join(A, B, D);
    window_join(A, B, D);
    table_join(A, B, D);
    followed_by(A, B, D);
}
