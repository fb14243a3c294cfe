//! The bounds and dates of calendar windows.

use postroom::{Calendar, Weekday, Window};
use postroom_tests::*;

use crate::aligned::results;
use crate::support::*;

fn millis(time: &str) -> i64 {
    time.parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

fn window_of(calendar: &Calendar, time: i64) -> (i64, i64, String) {
    let mut harness = general_rows(calendar.clone(), 0, 0);
    harness.record_at(event(time), at(time)).unwrap().restart().unwrap().finish().unwrap();
    let [(start, end, ..)] = results(&mut harness)[..] else { panic!("there is not one window") };
    (start, end, calendar.date_of(Window::new(at(start), at(end))).to_string())
}

#[test]
fn windows_follow_the_clocks_of_their_zone() {
    let cases = [
        (Calendar::days("Europe/Berlin"), "2026-03-29T00:00+01", 23),
        (Calendar::days("Europe/Berlin"), "2026-10-25T00:00+02", 25),
        // Midnight is skipped, and repeated.
        (Calendar::days("America/Sao_Paulo"), "2017-10-15T01:00-02", 23),
        (Calendar::days("America/Havana"), "2023-11-05T00:00-04", 25),
        // The clocks went from 23:30 to 00:30, and from 00:01 back to 23:01.
        (Calendar::days("America/Toronto"), "1919-03-31T00:30-04", 23),
        (Calendar::days("America/St_Johns"), "2006-10-29T00:00-02:30", 25),
        // The day between these two never was.
        (Calendar::days("Pacific/Apia"), "2011-12-29T00:00-10", 24),
        (Calendar::days("Pacific/Apia"), "2011-12-31T00:00+14", 24),
        (Calendar::weeks("Europe/Berlin"), "2026-03-23T00:00+01", 7 * 24 - 1),
        (Calendar::weeks_from(Weekday::Sunday, "Asia/Kolkata"), "2025-12-28T00:00+05:30", 7 * 24),
        (Calendar::months("UTC"), "2024-02-01T00:00Z", 29 * 24),
        (Calendar::months("America/New_York"), "2026-11-01T00:00-04", 30 * 24 + 1),
        (Calendar::days("Europe/Berlin"), "9626-03-29T00:00+01", 23),
    ];
    for (calendar, first, hours) in cases {
        let (calendar, start) = (calendar.unwrap(), millis(first));
        let end = start + hours * 3_600_000 + if first.starts_with("1919") { 1_800_000 } else { 0 };
        for time in [start, start + 600_000, end - 1] {
            assert_eq!(window_of(&calendar, time), (start, end, first[..10].to_owned()), "{first}");
        }
    }
}

#[test]
fn windows_are_cut_off_at_the_ends_of_time() {
    let months = Calendar::months("Europe/Berlin").unwrap();
    let (start, _, date) = window_of(&months, i64::MIN + 1);
    assert_eq!((start, &*date), (i64::MIN, "-292275055-05-01"));
    let (_, end, date) = window_of(&months, i64::MAX);
    assert_eq!((end, &*date), (i64::MAX, "292278994-08-01"));
}

#[test]
fn an_unknown_zone_is_named() {
    for zone in ["Europe/Berlni", "Etc/Unknown", ""] {
        assert_says(
            &Calendar::days(zone).unwrap_err(),
            &format!("time zone `{zone}` is not known"),
        );
    }
}
