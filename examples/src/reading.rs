//! The options that say how the input is written. Each has the name that errors give its setting.

use std::path::PathBuf;
use std::sync::OnceLock;

use clap::ValueEnum;
use postroom::Timestamp;
use postroom_io::timestamp::Format;
use postroom_io::{CsvSource, DecimalMark, Encoding, ReadError};
use serde::Deserializer;

/// A serde attribute takes a path, so a format that is chosen at run time has to be global.
static FORMAT: OnceLock<Format> = OnceLock::new();

/// Reads a time as the options say.
pub(crate) fn time<'de, D: Deserializer<'de>>(from: D) -> Result<Timestamp, D::Error> {
    FORMAT.get().unwrap_or(&const { Format::new() }).deserialize(from)
}

#[derive(Debug, clap::Args)]
pub(crate) struct Reading {
    /// How to read times that have two readings. May be given more than once
    #[arg(long, value_name = "SETTING", ignore_case = true, help_heading = HEADING)]
    timestamp: Vec<TimeSetting>,

    /// The zone of times that have no offset, such as Europe/Berlin [default: UTC]
    #[arg(long, value_name = "NAME", value_parser = zone, help_heading = HEADING)]
    zone: Option<String>,

    /// What comes before a number's fraction
    #[arg(long, value_name = "MARK", ignore_case = true, help_heading = HEADING)]
    decimal_mark: Option<MarkName>,

    /// The encoding of files that have no byte-order mark
    #[arg(long, value_name = "NAME", ignore_case = true, help_heading = HEADING)]
    encoding: Option<EncodingName>,

    /// What separates the cells: one character, or tab
    #[arg(long, value_name = "CHAR", value_parser = delimiter, help_heading = HEADING)]
    delimiter: Option<char>,

    /// The header's line, counted from 1
    #[arg(long, value_name = "LINE", help_heading = HEADING)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    header_line: Option<u64>,

    /// The longest row to accept [default: 16777216]
    #[arg(long, value_name = "BYTES", help_heading = HEADING)]
    max_row_bytes: Option<usize>,
}

const HEADING: &str = "Input options, for when an error asks for one";

#[derive(Debug, Clone, Copy, ValueEnum)]
#[value(rename_all = "verbatim")]
enum TimeSetting {
    #[value(alias = "day-first")]
    DayFirst,
    #[value(alias = "month-first")]
    MonthFirst,
    Seconds,
    Millis,
    Micros,
    Nanos,
    Compact,
    Earlier,
    Later,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum MarkName {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum EncodingName {
    #[value(name = "utf-8", alias = "utf8")]
    Utf8,
    #[value(name = "utf-16le")]
    Utf16Le,
    #[value(name = "utf-16be")]
    Utf16Be,
    #[value(name = "windows-1252", alias = "latin1")]
    Windows1252,
}

impl Reading {
    pub(crate) fn open<T>(&self, files: &[PathBuf]) -> Result<CsvSource<T>, ReadError> {
        FORMAT.get_or_init(|| self.format());
        let mark = self.decimal_mark.map(|name| match name {
            MarkName::Point => DecimalMark::Point,
            MarkName::Comma => DecimalMark::Comma,
        });
        let encoding = self.encoding.map(|name| match name {
            EncodingName::Utf8 => Encoding::Utf8,
            EncodingName::Utf16Le => Encoding::Utf16Le,
            EncodingName::Utf16Be => Encoding::Utf16Be,
            EncodingName::Windows1252 => Encoding::Windows1252,
        });
        let rows = CsvSource::open_all(files)?;
        let rows = mark.into_iter().fold(rows, CsvSource::decimal_mark);
        let rows = encoding.into_iter().fold(rows, CsvSource::encoding);
        let rows = self.delimiter.into_iter().fold(rows, CsvSource::delimiter);
        let rows = self.header_line.into_iter().fold(rows, CsvSource::header_line);
        Ok(self.max_row_bytes.into_iter().fold(rows, CsvSource::max_row_bytes))
    }

    fn format(&self) -> Format {
        let format = self.zone.as_deref().into_iter().fold(Format::new(), Format::zone);
        self.timestamp.iter().fold(format, |format, setting| match setting {
            TimeSetting::DayFirst => format.day_first(),
            TimeSetting::MonthFirst => format.month_first(),
            TimeSetting::Seconds => format.seconds(),
            TimeSetting::Millis => format.millis(),
            TimeSetting::Micros => format.micros(),
            TimeSetting::Nanos => format.nanos(),
            TimeSetting::Compact => format.compact(),
            TimeSetting::Earlier => format.earlier(),
            TimeSetting::Later => format.later(),
        })
    }
}

fn zone(name: &str) -> Result<String, &'static str> {
    let known = jiff::tz::TimeZone::get(name).map(|_| name.to_owned());
    known.map_err(|_| "give a name such as Europe/Berlin, and check that tzdata is installed")
}

fn delimiter(text: &str) -> Result<char, &'static str> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok('\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte.into()),
        _ => Err("give tab, or one ASCII character that is no quote or line break"),
    }
}
