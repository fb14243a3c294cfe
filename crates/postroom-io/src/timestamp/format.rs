//! The settings, and how they turn what was written into an instant.

use jiff::civil::DateTime;
use jiff::fmt::temporal::{Pieces, TimeZoneAnnotationKind};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use postroom::Timestamp;

use super::calendar::instant;
use super::error::{Cause, ParseError};
use super::number::{self, Unit};
use super::rfc3339;
use super::spelling::{self, Order, Zone};
use super::zone_name::ZoneName;

/// The settings for values that have more than one reading.
///
/// A setting adds to what is read: RFC 3339 is always understood, and a value's own offset wins
/// over [`zone`](Self::zone). To use a format in a serde attribute, name it with a
/// [`Preset`](super::Preset).
///
/// ```
/// use postroom_io::timestamp::Format;
///
/// let berlin = Format::new().day_first().zone("Europe/Berlin");
/// assert_eq!(berlin.parse("03.04.2013 12:00")?, berlin.parse("2013-04-03T10:00:00Z")?);
/// # Ok::<(), postroom_io::timestamp::ParseError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Format {
    order: Option<Order>,
    pub(super) unit: Option<Unit>,
    compact: bool,
    zone: Option<ZoneName>,
    choice: Option<Choice>,
}

/// Which of two instants a local time near a change of the clocks means.
#[derive(Clone, Copy, Debug)]
enum Choice {
    Earlier,
    Later,
}

impl Format {
    /// Reads what has one reading, and takes a time without a zone as UTC.
    pub const fn new() -> Self {
        Self { order: None, unit: None, compact: false, zone: None, choice: None }
    }

    /// Reads `03/04/2013` as 3 April. A year of two digits comes last, and is 1969 to 2068.
    pub const fn day_first(self) -> Self {
        Self { order: Some(Order::DayFirst), ..self }
    }

    /// Reads `03/04/2013` as 4 March. A year of two digits comes last, and is 1969 to 2068.
    pub const fn month_first(self) -> Self {
        Self { order: Some(Order::MonthFirst), ..self }
    }

    /// Reads a number, which may have a fraction, as seconds since 1970.
    pub const fn seconds(self) -> Self {
        self.counting(Unit::SECONDS)
    }

    /// Reads a number as milliseconds since 1970.
    pub const fn millis(self) -> Self {
        self.counting(Unit::MILLIS)
    }

    /// Reads a number as microseconds since 1970.
    pub const fn micros(self) -> Self {
        self.counting(Unit::MICROS)
    }

    /// Reads a number as nanoseconds since 1970.
    pub const fn nanos(self) -> Self {
        self.counting(Unit::NANOS)
    }

    const fn counting(self, unit: Unit) -> Self {
        Self { unit: Some(unit), compact: false, ..self }
    }

    /// Reads a number as a date and time run together: `20130131` or `20130131100000`.
    pub const fn compact(self) -> Self {
        Self { unit: None, compact: true, ..self }
    }

    /// Takes a time without an offset as local to this zone of the system's database, such as
    /// `America/New_York`. The zone's own abbreviations, such as `EDT`, are then read too.
    pub const fn zone(self, name: &str) -> Self {
        Self { zone: Some(ZoneName::new(name)), ..self }
    }

    /// Takes the earlier reading of a local time that a change of the clocks repeats or skips.
    pub const fn earlier(self) -> Self {
        Self { choice: Some(Choice::Earlier), ..self }
    }

    /// Takes the later reading of a local time that a change of the clocks repeats or skips.
    pub const fn later(self) -> Self {
        Self { choice: Some(Choice::Later), ..self }
    }

    /// Reads a time from text. For RFC 3339 it does not allocate.
    ///
    /// # Errors
    /// If the text is not a time, or has two readings that no setting decides between.
    #[inline]
    pub fn parse(&self, text: &str) -> Result<Timestamp, ParseError> {
        self.parse_common(text).map_or_else(|| self.parse_any(text), Ok)
    }

    #[inline]
    pub(super) fn parse_common(&self, text: &str) -> Option<Timestamp> {
        rfc3339::read(text, self.zone.is_none())
    }

    pub(super) fn parse_any(&self, text: &str) -> Result<Timestamp, ParseError> {
        self.read(text.trim()).map_err(|cause| ParseError::new(text, cause))
    }

    fn read(&self, text: &str) -> Result<Timestamp, Cause> {
        if text.is_empty() {
            return Err(Cause::Empty);
        }
        if number::is_number(text) {
            return match self.unit {
                Some(unit) => unit.parse(text),
                None if self.compact => self.read_compact(text),
                None => Err(Cause::NoUnit),
            };
        }
        if let Ok(pieces) = Pieces::parse(text) {
            return self.read_iso(&pieces);
        }
        let (local, zone) = spelling::read(text, self.order)?;
        match zone {
            None => self.in_zone(local, self.zone_name()),
            Some(Zone::Offset(offset)) => Ok(instant(local, offset)),
            Some(Zone::Abbreviation { name, standard }) => {
                let offset = self.abbreviated(local, name)?.or(standard);
                Ok(instant(local, offset.ok_or(Cause::Abbreviation)?))
            }
        }
    }

    fn read_compact(&self, number: &str) -> Result<Timestamp, Cause> {
        let iso = match number.split_at_checked("yyyymmdd".len()) {
            Some((date, time)) if !time.is_empty() => &format!("{date}T{time}"),
            _ => number,
        };
        self.read_iso(&Pieces::parse(iso).map_err(|_| Cause::Unrecognized)?)
    }

    fn read_iso(&self, pieces: &Pieces<'_>) -> Result<Timestamp, Cause> {
        let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        if let Some(offset) = pieces.to_numeric_offset() {
            return Ok(instant(local, offset));
        }
        match pieces.time_zone_annotation().map(|zone| zone.kind()) {
            None => self.in_zone(local, self.zone_name()),
            Some(TimeZoneAnnotationKind::Named(name)) => self.in_zone(local, Some(name.as_str())),
            Some(TimeZoneAnnotationKind::Offset(offset)) => Ok(instant(local, *offset)),
            Some(_) => Err(Cause::Unrecognized),
        }
    }

    fn zone_name(&self) -> Option<&str> {
        self.zone.as_ref().map(ZoneName::as_str)
    }

    fn in_zone(&self, local: DateTime, zone: Option<&str>) -> Result<Timestamp, Cause> {
        let Some(zone) = zone else { return Ok(instant(local, Offset::UTC)) };
        let (change, before, after) = match look_up(zone)?.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset } => return Ok(instant(local, offset)),
            AmbiguousOffset::Fold { before, after } => ("repeats", before, after),
            AmbiguousOffset::Gap { before, after } => ("skips", before, after),
        };
        match self.choice {
            Some(Choice::Earlier) => Ok(instant(local, before.max(after))),
            Some(Choice::Later) => Ok(instant(local, before.min(after))),
            None => Err(Cause::ClockChange { change, zone: zone.to_owned() }),
        }
    }

    /// The offset that the zone, if one is set, calls `name` at this time.
    fn abbreviated(&self, local: DateTime, name: &str) -> Result<Option<Offset>, Cause> {
        let Some(zone) = self.zone_name().map(look_up).transpose()? else { return Ok(None) };
        let readings = zone.to_ambiguous_timestamp(local);
        Ok([readings.earlier(), readings.later()].into_iter().flatten().find_map(|instant| {
            let info = zone.to_offset_info(instant);
            info.abbreviation().eq_ignore_ascii_case(name).then(|| info.offset())
        }))
    }
}

fn look_up(zone: &str) -> Result<TimeZone, Cause> {
    TimeZone::get(zone).map_err(|_| Cause::UnknownZone(zone.to_owned()))
}
