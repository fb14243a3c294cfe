//! Results on standard output.

use std::convert::Infallible;
use std::io::{self, IsTerminal, Stdout};
use std::marker::PhantomData;

use indicatif::ProgressBar;
use postroom::{BoxError, Context, Operator};
use serde::Serialize;

/// Prints each record at once, as a row of CSV.
pub(crate) struct Print<T> {
    out: csv::Writer<Stdout>,
    header: &'static str,
    /// The bar to keep out of the way, if the rows may be on the same screen.
    bar: Option<ProgressBar>,
    record: PhantomData<T>,
}

impl<T> Print<T> {
    pub(crate) fn new(header: &'static str, bar: &ProgressBar) -> Self {
        let out = csv::WriterBuilder::new().has_headers(false).from_writer(io::stdout());
        let bar = io::stdout().is_terminal().then(|| bar.clone());
        Self { out, header, bar, record: PhantomData }
    }

    fn flush(&mut self) -> io::Result<()> {
        match &self.bar {
            Some(bar) => bar.suspend(|| self.out.flush()),
            None => self.out.flush(),
        }
    }
}

impl<T: Serialize + 'static> Operator for Print<T> {
    type In = T;
    type Out = Infallible;

    fn open(&mut self, cx: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        if cx.share().index() == 0 {
            self.out.write_record(self.header.split(','))?;
        }
        Ok(self.flush()?)
    }

    fn on_record(&mut self, record: T, _: &mut Context<'_, Infallible>) -> Result<(), BoxError> {
        self.out.serialize(record)?;
        Ok(self.flush()?)
    }
}
