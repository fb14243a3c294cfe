//! What a cell is to a field that takes any type. It is a number only if nothing is lost by that.

#[derive(Debug, Clone, Copy)]
pub(crate) enum Guess {
    Truth(bool),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
}

/// `None` for text, which includes `007`, `+4930123`, `12E3`, `NaN` and a number with more digits
/// than 64 bits hold.
#[inline]
pub(crate) fn guess(text: &str) -> Option<Guess> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let digits = unsigned.bytes().take_while(u8::is_ascii_digit).count();
    match unsigned.as_bytes().get(digits) {
        _ if digits > 1 && unsigned.starts_with('0') => None,
        None if text == "-0" => Some(Guess::Float(-0.0)),
        None if text.starts_with('+') => None,
        None => text.parse().map(Guess::Unsigned).or_else(|_| text.parse().map(Guess::Signed)).ok(),
        Some(b'.') => float(text).map(Guess::Float),
        Some(b'e' | b'E') if digits > 0 => {
            // With no point and no sign it may be a code, unless it is how the sink writes a float.
            let has_sign = unsigned.contains(['-', '+']);
            float(text).filter(|float| has_sign || format!("{float:?}") == text).map(Guess::Float)
        }
        Some(_) => text.parse().ok().map(Guess::Truth),
    }
}

/// Whether `text` is sure to be no number or truth, with either decimal mark. It is quick to tell
/// of a word, or of a date that starts with its year.
#[inline]
pub(crate) fn is_plainly_text(text: &str) -> bool {
    match text.as_bytes() {
        [_, _, _, b'0'..=b'9', b'-', ..] => true,
        [b't' | b'f', ..] => false,
        bytes => bytes.first().is_some_and(u8::is_ascii_alphabetic),
    }
}

/// The float that prints with the digits of `text`, if there is one.
pub(crate) fn float(text: &str) -> Option<f64> {
    fn digits(text: &str) -> impl Iterator<Item = u8> {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.trim_matches(['-', '+', '0', '.']).bytes().filter(u8::is_ascii_digit)
    }
    let float = text.parse().ok().filter(|float: &f64| float.is_finite())?;
    let is_short = text.len() <= f64::DIGITS as usize && float.is_normal();
    (is_short || digits(text).eq(digits(&format!("{float:e}")))).then_some(float)
}

/// Whether `T` is a decimal type, or an `Option` of one. Such a type takes a float, which has lost
/// digits, as gladly as text, so only its name tells it from one that wants a float.
#[inline]
pub(crate) fn is_decimal<T>() -> bool {
    let name = std::any::type_name::<T>();
    name.ends_with("Decimal")
        || name.starts_with("core::option::Option<") && name.ends_with("Decimal>")
}

/// Whether `T` is serde's buffer, which takes anything and passes it on to a field later.
#[inline]
pub(crate) fn is_buffer<T>() -> bool {
    let name = std::any::type_name::<T>();
    name.starts_with("serde") && (name.ends_with("::Content") || name.ends_with("::Content<'_>"))
}
