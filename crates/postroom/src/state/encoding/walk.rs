//! Takes MessagePack apart without knowing its type.

use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use foldhash::quality::FixedState;

use super::decode::{Reader, Token};
use super::error::Result;

/// The bytes of each element of an array, or of each key and value of a map.
pub(crate) fn children(bytes: &[u8]) -> Result<Vec<&[u8]>> {
    let mut reader = Reader::new(bytes);
    let count = reader.token()?.children();
    (0..count).map(|_| reader.skip()).collect()
}

/// A token in a form that is equal for equal numbers, whatever their width or type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Content<'a> {
    Nil,
    Bool(bool),
    Whole(i128),
    /// The bits of a number that is not whole.
    Float(u64),
    Text(&'a str),
    Bytes(&'a [u8]),
    Container,
}

impl<'a> Content<'a> {
    fn of(token: &Token<'a>) -> Self {
        match *token {
            Token::Nil => Self::Nil,
            Token::Bool(value) => Self::Bool(value),
            Token::Unsigned(value) => Self::Whole(value.into()),
            Token::Signed(value) => Self::Whole(value.into()),
            Token::F32(value) => Self::float(value.into()),
            Token::F64(value) => Self::float(value),
            Token::Str(text) => Self::Text(text),
            Token::Bin(bytes) => bytes
                .try_into()
                .map_or(Self::Bytes(bytes), |it| Self::Whole(i128::from_be_bytes(it))),
            Token::Array(_) | Token::Map(_) => Self::Container,
        }
    }

    fn float(value: f64) -> Self {
        match value as i128 {
            _ if value.is_nan() => Self::Float(f64::NAN.to_bits()),
            // The cast saturates, so `i128::MAX` may stand for any greater number.
            whole if whole < i128::MAX && (whole as f64).to_bits() == value.to_bits() => {
                Self::Whole(whole)
            }
            _ => Self::Float(value.to_bits()),
        }
    }
}

impl fmt::Display for Content<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => f.write_str("`None`"),
            Self::Bool(value) => value.fmt(f),
            Self::Whole(value) => value.fmt(f),
            Self::Float(bits) => write!(f, "{:?}", f64::from_bits(*bits)),
            Self::Text(text) => write!(f, "\"{text:.80}\""),
            Self::Bytes(bytes) => write!(f, "{} bytes", bytes.len()),
            Self::Container => f.write_str("a struct or collection"),
        }
    }
}

/// The name of a field or variant, or a map's key that is a string.
pub(super) struct Name<'a> {
    pub(super) text: &'a str,
    pub(super) span: Range<usize>,
    /// The [path](Part::path) of the value that this names.
    pub(super) path: u64,
    /// The header of the map that holds this name, and the number of its entries.
    pub(super) map: (Range<usize>, usize),
}

/// One scalar or container of a value.
pub(super) struct Part<'a, 'w> {
    pub(super) content: Content<'a>,
    /// Where its bytes are. A container's span covers only its header.
    pub(super) span: Range<usize>,
    /// A hash of the steps from the root. Indexes are left out, since a set's order is not kept.
    pub(super) path: u64,
    /// Like `path` but without the names, so that it is the same for a renamed field.
    pub(super) unnamed_path: u64,
    /// The names along the path, outermost first.
    pub(super) names: &'w [Name<'a>],
}

pub(super) fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Visits every part in order. It recurses, so give it only what has been decoded or just encoded.
pub(super) fn walk<'a>(
    bytes: &'a [u8],
    visit: impl FnMut(Part<'a, '_>) -> Result<()>,
) -> Result<()> {
    Walk { reader: Reader::new(bytes), len: bytes.len(), names: Vec::new(), visit }.value(0, 0)
}

struct Walk<'a, F> {
    reader: Reader<'a>,
    len: usize,
    names: Vec<Name<'a>>,
    visit: F,
}

#[derive(Hash)]
enum Step {
    Element,
    Key,
    Value,
}

impl<'a, F: FnMut(Part<'a, '_>) -> Result<()>> Walk<'a, F> {
    fn token(&mut self) -> Result<(Token<'a>, Range<usize>)> {
        let start = self.len - self.reader.left();
        Ok((self.reader.token()?, start..self.len - self.reader.left()))
    }

    fn value(&mut self, path: u64, unnamed_path: u64) -> Result<()> {
        let token = self.token()?;
        self.part(token, path, unnamed_path)
    }

    fn part(
        &mut self,
        (token, span): (Token<'a>, Range<usize>),
        path: u64,
        unnamed_path: u64,
    ) -> Result<()> {
        let content = Content::of(&token);
        (self.visit)(Part { content, span: span.clone(), path, unnamed_path, names: &self.names })?;
        let step = |step: Step| (hash((path, &step)), hash((unnamed_path, &step)));
        match token {
            Token::Array(len) => {
                let (path, unnamed_path) = step(Step::Element);
                (0..len).try_for_each(|_| self.value(path, unnamed_path))
            }
            Token::Map(len) => {
                let (key, value, map) = (step(Step::Key), step(Step::Value), span);
                (0..len).try_for_each(|_| match self.token()? {
                    (Token::Str(text), span) => {
                        let path = hash((value.0, text));
                        self.names.push(Name { text, span, path, map: (map.clone(), len) });
                        self.value(path, value.1).map(|()| _ = self.names.pop())
                    }
                    token => {
                        self.part(token, key.0, key.1)?;
                        self.value(value.0, value.1)
                    }
                })
            }
            _ => Ok(()),
        }
    }
}

/// The numbers and strings in a key, for an error.
pub(crate) fn describe(key: &[u8]) -> String {
    let mut scalars = Vec::new();
    let walked = walk(key, |part| {
        scalars.extend((part.content != Content::Container).then(|| part.content.to_string()));
        Ok(())
    });
    match (walked, &scalars[..]) {
        (Ok(()), [only]) => only.clone(),
        _ => format!("({})", scalars.join(", ")),
    }
}
