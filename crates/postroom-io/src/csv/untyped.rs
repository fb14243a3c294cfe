//! Gives a cell to a field that does not ask for a type.

use serde::de::{Deserializer, Visitor};

use super::hints::{Column, NOT_TEXT, Trial, Wanted};
use super::mismatch::Mismatch;
use super::number::{self, Evidence};
use super::value::Value;
use crate::dialect::DecimalMark;
use crate::guess::{Guess, guess, is_buffer, is_plainly_text};

impl Value<'_> {
    #[inline(always)]
    pub(super) fn untyped<'de, V: Visitor<'de>>(
        &mut self,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        self.hints.has_untyped = true;
        // Times come this way, in nearly every row.
        if !is_buffer::<V::Value>()
            && is_plainly_text(self.text)
            && self.hints.columns()[self.index].trial.is_none()
        {
            return visitor.visit_str(self.text);
        }
        self.by_hints(visitor)
    }

    #[inline(never)]
    fn by_hints<'de, V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Mismatch> {
        let mut column = self.hints.columns()[self.index];
        if !is_buffer::<V::Value>() {
            column = Column { trial: column.trial, ..Column::default() };
        } else if column.wanted.is_none() {
            self.hints.columns()[self.index].wanted = Some(Wanted::Unknown);
            self.hints.has_news = true;
        }
        match (column.trial, column.wanted.unwrap_or(Wanted::Unknown)) {
            (Some(Trial::NotText), _) => visitor.visit_bytes(NOT_TEXT),
            (Some(Trial::Nothing), _) => visitor.visit_unit(),
            _ if column.is_optional && self.is_none() => visitor.visit_unit(),
            (Some(Trial::AnyNumber), _) => self.any_number(visitor),
            (Some(Trial::Text), _) | (_, Wanted::Text | Wanted::Tag) => {
                visitor.visit_str(self.text)
            }
            (_, Wanted::Truth) => self.deserialize_bool(visitor),
            (_, Wanted::Unsigned) => self.deserialize_u64(visitor),
            (_, Wanted::Signed) => self.deserialize_i64(visitor),
            (_, Wanted::F32) => self.deserialize_f32(visitor),
            (_, Wanted::F64) => self.deserialize_f64(visitor),
            (_, Wanted::Decimal) => self.decimal(visitor),
            (_, wanted @ (Wanted::Unknown | Wanted::Anything | Wanted::Nothing)) => {
                let guess = self.guess();
                if matches!(guess, Some(Guess::Float(_)))
                    && self.doubts_points()
                    && self.mark().is_none()
                    && wanted != Wanted::Nothing
                    && !self.hints.is_probing
                {
                    number::read(self.text, &mut None)?;
                }
                if let Some(has_guessed_mark) = &mut self.hints.has_guessed_mark {
                    *has_guessed_mark |= guess.is_some()
                        && wanted != Wanted::Nothing
                        && matches!(number::evidence(self.text), Evidence::Only(_));
                }
                match guess {
                    Some(Guess::Truth(truth)) => visitor.visit_bool(truth),
                    Some(Guess::Unsigned(number)) => visitor.visit_u64(number),
                    Some(Guess::Signed(number)) => visitor.visit_i64(number),
                    Some(Guess::Float(number)) => visitor.visit_f64(number),
                    None => visitor.visit_str(self.text),
                }
            }
        }
    }

    #[inline]
    fn guess(&self) -> Option<Guess> {
        if self.mark() != Some(DecimalMark::Comma) {
            return guess(self.text);
        }
        match number::respell(self.text, DecimalMark::Comma) {
            Some(plain) if self.text.starts_with('+') => guess(&format!("+{plain}")),
            Some(plain) => guess(&plain),
            None => self.text.parse().ok().map(Guess::Truth),
        }
    }

    /// For a field that has refused text such as `007`.
    #[cold]
    fn any_number<'de, V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Mismatch> {
        let plain = match self.mark() {
            Some(DecimalMark::Comma) => number::respell(self.text, DecimalMark::Comma),
            _ => Some(self.text.to_owned()),
        };
        let plain = plain.unwrap_or_default();
        if let Ok(number) = plain.parse() {
            visitor.visit_u64(number)
        } else if let Ok(number) = plain.parse() {
            visitor.visit_i64(number)
        } else if let Ok(number) = plain.parse() {
            visitor.visit_u128(number)
        } else if let Ok(number) = plain.parse() {
            visitor.visit_i128(number)
        } else if let Ok(number) = plain.parse() {
            visitor.visit_f64(number)
        } else if let Ok(truth) = self.text.parse() {
            visitor.visit_bool(truth)
        } else {
            visitor.visit_str(self.text)
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(5000))]

        #[test]
        fn plain_text_is_no_number_or_truth_with_either_mark(
            text in "(true|false|inf|NaN|[0-9]{1,4}|[-+−.,eE ]){1,4}",
        ) {
            if is_plainly_text(&text) {
                prop_assert!(guess(&text).is_none());
                prop_assert_eq!(number::respell(&text, DecimalMark::Comma), None);
            }
        }
    }
}
