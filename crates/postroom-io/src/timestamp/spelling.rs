//! Reads the spellings that are not ISO 8601, by sorting their words into date, clock and zone.
//!
//! Every word must find a place, so nothing that could change the meaning is passed over. That
//! rules out a lenient RFC 2822 parser, which takes a zone that it does not know as UTC.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;

use super::error::Cause;
use super::number::{billionths, split_digits};

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// The abbreviations that RFC 2822 defines, in hours. Elsewhere, CST may well be China's.
#[rustfmt::skip]
const MAIL_ZONES: [(&str, i8); 8] = [
    ("EDT", -4), ("EST", -5), ("CDT", -5), ("CST", -6),
    ("MDT", -6), ("MST", -7), ("PDT", -7), ("PST", -8),
];

/// How to read a date whose year comes last.
#[derive(Clone, Copy, Debug)]
pub(super) enum Order {
    DayFirst,
    MonthFirst,
}

pub(super) enum Zone<'a> {
    Offset(Offset),
    /// With the offset that the spelling's standard gives it, if any.
    Abbreviation {
        name: &'a str,
        standard: Option<Offset>,
    },
}

pub(super) fn read(
    text: &str,
    order: Option<Order>,
) -> Result<(DateTime, Option<Zone<'_>>), Cause> {
    let words = Words::sort(text).ok_or(Cause::Unrecognized)?;
    let date = words.date(order)?;
    if words.weekday.is_some_and(|day| day != date.weekday().to_monday_one_offset()) {
        return Err(Cause::WrongWeekday);
    }
    Ok((date.to_datetime(words.time().ok_or(Cause::NoSuchTime)?), words.zone()))
}

/// A third of a date.
#[derive(Clone, Copy)]
enum Part {
    /// One or two digits.
    Short(i8),
    Year(i16),
    Month(i8),
}

#[derive(Clone, Copy, Default)]
struct Clock {
    hour: i8,
    minute: i8,
    second: i8,
    nanos: i32,
    afternoon: Option<bool>,
}

#[derive(Default)]
struct Words<'a> {
    rest: &'a str,
    parts: [Option<Part>; 3],
    weekday: Option<i8>,
    clock: Option<Clock>,
    offset: Option<Offset>,
    abbreviation: Option<&'a str>,
}

impl<'a> Words<'a> {
    fn sort(text: &'a str) -> Option<Self> {
        // A comment, as in "-0500 (Eastern Standard Time)", may only repeat the offset.
        let commented = text.strip_suffix(')').and_then(|text| text.split_once('('));
        let mut words = Self { rest: commented.map_or(text, |(text, _)| text), ..Self::default() };
        loop {
            words.rest = words.rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
            match words.rest.bytes().next() {
                Some(b'0'..=b'9') => words.number()?,
                Some(b'+' | b'-') => words.offset()?,
                Some(_) => words.word()?,
                None => return (commented.is_none() || words.offset.is_some()).then_some(words),
            }
        }
    }

    fn number(&mut self) -> Option<()> {
        let digits = self.digits();
        match digits.len() {
            4 => self.part(Part::Year(digits.parse().ok()?)),
            1 | 2 => {
                let number = digits.parse().ok()?;
                if self.rest.starts_with(':') || meridiem(self.rest).is_some() {
                    return self.clock(number);
                }
                self.eat(&["st", "nd", "rd", "th"]);
                self.part(Part::Short(number))
            }
            _ => None,
        }
    }

    fn part(&mut self, part: Part) -> Option<()> {
        *self.parts.iter_mut().find(|slot| slot.is_none())? = Some(part);
        self.eat(if self.parts[2].is_none() { &["-", "/", "."] } else { &[":", ".", "_"] });
        Some(())
    }

    fn clock(&mut self, hour: i8) -> Option<()> {
        let mut clock = Clock { hour, ..Clock::default() };
        if self.eat(&[":"]) {
            clock.minute = self.two_digits()?;
        }
        if self.eat(&[":"]) {
            clock.second = self.two_digits()?;
            if let Some(fraction) = self.rest.strip_prefix(['.', ',']) {
                self.rest = fraction;
                clock.nanos = billionths(self.digits());
            }
        }
        if let Some((afternoon, rest)) = meridiem(self.rest) {
            (clock.afternoon, self.rest) = (Some(afternoon), rest);
        }
        once(&mut self.clock, clock)
    }

    fn offset(&mut self) -> Option<()> {
        self.clock?;
        let sign = if self.rest.starts_with('-') { -1 } else { 1 };
        self.eat(&["+", "-"]);
        let digits = self.digits();
        let number: i32 = digits.parse().ok()?;
        let (hours, minutes) = match digits.len() {
            1 | 2 if self.eat(&[":"]) => (number, self.two_digits()?.into()),
            1 | 2 => (number, 0),
            4 => (number / 100, number % 100),
            _ => return None,
        };
        // No zone is further from UTC, and the limit keeps a stray "-2013" from passing as one.
        if hours > 14 || minutes > 59 {
            return None;
        }
        once(&mut self.offset, Offset::from_seconds(sign * (hours * 60 + minutes) * 60).ok()?)
    }

    fn word(&mut self) -> Option<()> {
        let letters = self.rest.bytes().take_while(u8::is_ascii_alphabetic).count();
        let word;
        (word, self.rest) = self.rest.split_at(letters);
        if let Some(month) = position(&MONTHS, word) {
            self.part(Part::Month(month))
        } else if let Some(weekday) = position(&WEEKDAYS, word) {
            self.eat(&["."]);
            once(&mut self.weekday, weekday)
        } else if is_any(word, &["T", "at", "of"]) && self.clock.is_none() {
            Some(())
        } else if is_any(word, &["Z", "UT", "UTC", "GMT"]) {
            // In "GMT-0500" the name is only what the offset counts from.
            let counts_from = self.rest.trim_start().starts_with(['+', '-']);
            let agrees = counts_from || *self.offset.get_or_insert(Offset::UTC) == Offset::UTC;
            agrees.then_some(())
        } else if (3..=5).contains(&word.len()) && self.clock.is_some() {
            once(&mut self.abbreviation, word)
        } else {
            None
        }
    }

    fn digits(&mut self) -> &'a str {
        let digits;
        (digits, self.rest) = split_digits(self.rest);
        digits
    }

    fn two_digits(&mut self) -> Option<i8> {
        Some(self.digits()).filter(|digits| digits.len() == 2)?.parse().ok()
    }

    fn eat(&mut self, prefixes: &[&str]) -> bool {
        strip_any(self.rest, prefixes).map(|rest| self.rest = rest).is_some()
    }

    fn date(&self, order: Option<Order>) -> Result<Date, Cause> {
        use Part::{Month, Short, Year};

        let [Some(first), Some(second), Some(third)] = self.parts else {
            return Err(Cause::Unrecognized);
        };
        let date = |year, month, day| Date::new(year, month, day).map_err(|_| Cause::NoSuchDate);
        let year = match (first, second, third) {
            (Year(year), Short(month) | Month(month), Short(day)) => return date(year, month, day),
            (Year(_), _, _) | (_, Year(_), _) | (_, _, Month(_)) => {
                return Err(Cause::Unrecognized);
            }
            (_, _, Year(year)) => year,
            (_, _, Short(_)) if order.is_none() => return Err(Cause::ShortYear),
            // The century that POSIX gives it.
            (_, _, Short(year)) => i16::from(year) + if year < 69 { 2000 } else { 1900 },
        };
        match (first, second) {
            (Short(day), Month(month)) | (Month(month), Short(day)) => date(year, month, day),
            (Short(a), Short(b)) => match (order, date(year, b, a), date(year, a, b)) {
                (_, Err(cause), Err(_)) => Err(cause),
                (None, Ok(_), Ok(_)) if a != b => Err(Cause::NoOrder),
                (None | Some(Order::DayFirst), Ok(date), _)
                | (None | Some(Order::MonthFirst), _, Ok(date)) => Ok(date),
                (Some(Order::DayFirst), ..) => Err(Cause::WrongOrder("day")),
                (Some(Order::MonthFirst), ..) => Err(Cause::WrongOrder("month")),
            },
            _ => Err(Cause::Unrecognized),
        }
    }

    fn time(&self) -> Option<Time> {
        let Clock { hour, minute, second, nanos, afternoon } = self.clock.unwrap_or_default();
        let hour = match afternoon {
            None => hour,
            Some(afternoon) if (1..=12).contains(&hour) => hour % 12 + 12 * i8::from(afternoon),
            Some(_) => return None,
        };
        // A leap second, which Unix time does not count.
        let second = if second == 60 { 59 } else { second };
        Time::new(hour, minute, second, nanos).ok()
    }

    fn zone(&self) -> Option<Zone<'a>> {
        if let Some(offset) = self.offset {
            return Some(Zone::Offset(offset));
        }
        let name = self.abbreviation?;
        let is_mail = matches!(self.parts, [Some(Part::Short(_)), Some(Part::Month(_)), _]);
        let known = MAIL_ZONES.iter().find(|(zone, _)| is_mail && name.eq_ignore_ascii_case(zone));
        Some(Zone::Abbreviation {
            name,
            standard: known.map(|&(_, hours)| jiff::tz::offset(hours)),
        })
    }
}

/// Fills a slot, or fails if it was full.
fn once<T>(slot: &mut Option<T>, value: T) -> Option<()> {
    slot.replace(value).is_none().then_some(())
}

/// If AM or PM comes next: whether it is PM, and what follows.
fn meridiem(text: &str) -> Option<(bool, &str)> {
    let text = text.trim_start();
    let rest = strip_any(text, &["am", "pm", "a.m.", "p.m."])?;
    let is_whole_word = !rest.starts_with(char::is_alphabetic);
    is_whole_word.then_some((text.starts_with(['p', 'P']), rest))
}

/// The number, from 1, of the name that `word` is or shortens.
fn position(names: &[&str], word: &str) -> Option<i8> {
    let fits = |name| word.len() >= 3 && strip_any(name, &[word]).is_some();
    (1..).zip(names).find_map(|(number, &name)| fits(name).then_some(number))
}

fn is_any(word: &str, names: &[&str]) -> bool {
    names.iter().any(|name| word.eq_ignore_ascii_case(name))
}

fn strip_any<'a>(text: &'a str, prefixes: &[&str]) -> Option<&'a str> {
    prefixes.iter().find_map(|prefix| {
        let (start, rest) = text.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then_some(rest)
    })
}
