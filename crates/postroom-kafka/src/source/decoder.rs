//! Turns a message into what its source gives the task.

use postroom::{BoxError, Either, Next, SourceContext};

use crate::error::Error;
use crate::record::{BadRecord, Message};
use crate::watermarks::{Carried, Writers};

type Decode<T> = Box<dyn FnMut(&Message<'_>) -> Result<Option<T>, BoxError>>;

pub(super) struct Decoder<T> {
    decode: Decode<T>,
    set_aside: Option<fn(BadRecord) -> T>,
}

impl<T: 'static> Decoder<T> {
    pub(super) fn new(decode: Decode<T>) -> Self {
        Self { decode, set_aside: None }
    }

    pub(super) fn with_bad_records(mut self) -> Decoder<Either<T, BadRecord>> {
        let decode = move |message: &Message<'_>| Ok((self.decode)(message)?.map(Either::Left));
        Decoder { decode: Box::new(decode), set_aside: Some(Either::Right) }
    }

    /// `writers` are those of a repartition topic's partition.
    #[inline]
    pub(super) fn decode(
        &mut self,
        message: &Message<'_>,
        writers: Option<&mut Writers>,
        cx: &mut SourceContext<'_>,
    ) -> Result<Option<Next<T>>, Error> {
        let foreign = || Error::NotRepartitioned { topic: message.topic().to_owned() };
        let time = match writers {
            None => message.time(),
            Some(writers) => match Carried::by(message).ok_or_else(foreign)? {
                Carried::Time(time) => time,
                Carried::Mark(mark) => {
                    let before = writers.watermark();
                    writers.take(mark).ok_or_else(foreign)?;
                    cx.note_change();
                    // One that says nothing new must not keep the partition from going idle.
                    return Ok(Some(writers.watermark())
                        .filter(|it| *it > before)
                        .map(Next::Watermark));
                }
            },
        };
        match ((self.decode)(message), time) {
            (Ok(Some(record)), Some(time)) => Ok(Some(Next::RecordAt(record, time))),
            (Ok(Some(record)), None) => Ok(Some(Next::Record(record))),
            (Ok(None), _) => {
                cx.note_change();
                Ok(None)
            }
            (Err(reason), _) => self.set_aside(message, reason.to_string(), cx).map(Some),
        }
    }

    #[cold]
    fn set_aside(
        &self,
        message: &Message<'_>,
        reason: String,
        cx: &mut SourceContext<'_>,
    ) -> Result<Next<T>, Error> {
        let Some(wrap) = self.set_aside else {
            return Err(Error::BadRecord { place: message.to_string(), reason });
        };
        cx.count_bad_record();
        Ok(Next::Record(wrap(BadRecord::new(message, reason))))
    }
}
