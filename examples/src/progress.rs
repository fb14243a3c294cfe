//! The progress bar. It is drawn only if standard error is a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use postroom_io::Progress;

const TEMPLATE: &str = "{spinner} {wide_bar} {percent:>3}% of the input, {msg:13} {elapsed:>3}";

pub(crate) fn bar() -> ProgressBar {
    let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
    ProgressBar::no_length().with_style(style)
}

pub(crate) fn show(bar: &ProgressBar, input: &Progress, windows: u64) {
    bar.update(|state| {
        state.set_len(input.bytes_total().unwrap_or(u64::MAX));
        state.set_pos(input.bytes_read());
    });
    bar.set_message(format!("{windows} windows"));
}
