//! What lies between stored bytes and text. Each layer can be interrupted, and goes on later.

use std::io::{self, BufRead, BufReader, Read};
use std::mem;

use encoding_rs::{Decoder, DecoderResult};
use flate2::bufread::GzDecoder;

use super::Halt;
use crate::limits::CHUNK;

pub(super) type Bytes = Box<dyn Read + Send + Sync>;

/// How much gzip is read between two pauses. Any amount of it can stand for no text at all.
const RATION: usize = 4 * CHUNK;

pub(super) fn gunzip(bytes: Bytes) -> Bytes {
    let bytes = BufReader::with_capacity(CHUNK / 2, Rationed { bytes, used: 0 });
    Box::new(Members(GzDecoder::new(Box::new(bytes))))
}

/// Gzip members, and the zeros with which tapes and block devices pad them. `MultiGzDecoder` takes
/// those for a corrupt header.
struct Members(GzDecoder<Box<dyn BufRead + Send + Sync>>);

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.0.read(buffer)?;
            if count > 0 {
                return Ok(count);
            }
            let rest = self.0.get_mut();
            match rest.fill_buf()? {
                [] => return Ok(0),
                bytes @ [0, ..] => {
                    let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
                    rest.consume(zeros);
                }
                _ => {
                    let rest = mem::replace(rest, Box::new(io::empty()));
                    self.0.reset(rest);
                }
            }
        }
    }
}

struct Rationed {
    bytes: Bytes,
    used: usize,
}

impl Read for Rationed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.used >= RATION {
            self.used = 0;
            return Err(Halt::Busy.into());
        }
        self.bytes.read(buffer).inspect(|count| self.used += count)
    }
}

/// Gives UTF-8. What is malformed becomes a byte that UTF-8 never has, so only its row is bad.
/// `encoding_rs_io` would pass it on as U+FFFD, and loses bytes if its first read would block.
pub(super) fn transcode(bytes: Bytes, from: &'static encoding_rs::Encoding) -> Bytes {
    let decoder = Some(from.new_decoder_with_bom_removal());
    Box::new(Transcoded { bytes: BufReader::with_capacity(CHUNK, bytes), decoder })
}

struct Transcoded {
    bytes: BufReader<Bytes>,
    /// Gone at the end, after which it must not be used.
    decoder: Option<Decoder>,
}

impl Read for Transcoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = buffer.len() - 1;
        while let Some(decoder) = &mut self.decoder {
            let bytes = self.bytes.fill_buf()?;
            let is_last = bytes.is_empty();
            let (result, read, mut written) =
                decoder.decode_to_utf8_without_replacement(bytes, &mut buffer[..room], is_last);
            self.bytes.consume(read);
            match result {
                DecoderResult::Malformed(..) => (buffer[written], written) = (0xff, written + 1),
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            }
            if written > 0 {
                return Ok(written);
            }
        }
        Ok(0)
    }
}
