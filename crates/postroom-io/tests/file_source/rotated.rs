//! Logs that are compressed, or copied and truncated, a step at a time.

use std::time::{Duration, SystemTime};
use std::{fs, thread};

use postroom_io::{CsvSource, JsonLinesSource, ReadErrorKind};
use postroom_tests::effort;

use crate::folder::Folder;
use crate::live::Live;
use crate::support::{Row, file, gzip, read, row, run};

const NONE: [u32; 0] = [];

fn were_missed(kind: &ReadErrorKind) -> bool {
    matches!(kind, ReadErrorKind::RowsMissed { .. })
}

/// Whether the job is down, and whether copies are compressed.
const CASES: [(bool, bool); 4] = [(false, false), (false, true), (true, false), (true, true)];

/// Lets the coarse clock of file times move on.
fn tick() {
    thread::sleep(Duration::from_millis(15));
}

impl Folder {
    /// Copies `log`, at this second.
    fn copy(&self, to: &str, second: u64) {
        fs::copy(self.path("log"), self.path(to)).unwrap();
        self.touch(to, second);
    }

    /// Truncates `log`, which then gets `text`.
    fn truncate(&self, text: &str) {
        fs::write(self.path("log"), text).unwrap();
    }

    fn compress(&self, name: &str) {
        let path = self.path(name);
        let archive = self.append(&format!("{name}.gz"), gzip(fs::read(&path).unwrap()));
        archive.set_modified(fs::metadata(&path).unwrap().modified().unwrap()).unwrap();
        fs::remove_file(path).unwrap();
    }

    /// As logrotate's `copytruncate`, a minute ago. Then `log` gets `text`.
    fn copy_and_truncate(&self, to: &str, is_compressed: bool, text: &str) {
        tick();
        fs::copy(self.path("log"), self.path(to)).unwrap();
        self.append(to, "").set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
        if is_compressed {
            self.compress(to);
        }
        tick();
        self.truncate(text);
    }

    /// The same task, or one that is restored after it was down for `change`.
    fn across(&self, live: Live, is_down: bool, change: impl FnOnce()) -> Live {
        let task = if is_down { Err(live.suspend()) } else { Ok(live) };
        change();
        task.unwrap_or_else(|snapshot| Live::start(self.source(), Some(&snapshot)))
    }
}

#[test]
fn compressed_generations_are_read_and_empty_ones_passed_over() {
    for is_down in [false, true] {
        let (folder, live) = Folder::with_task();
        let mut live = folder.across(live, is_down, || {
            folder.append("log", "2,b\n");
            folder.rotate("log.3", 1, "");
            folder.rotate("log.2", 2, "id,name\n3,c\n");
            folder.rotate("log.1", 3, "");
            ["log.1", "log.2", "log.3"].into_iter().for_each(|name| folder.compress(name));
        });
        assert_eq!(live.ids(), [2, 3]);
    }
}

#[test]
fn a_truncated_log_is_finished_in_its_copy_and_keeps_its_header() {
    for text in ["3,c\n", "\0\0\0\0\0\0\0\0\0\0\0\x003,c\n", "id,name\n\0\0\0\x003,c\n"] {
        for is_down in [false, true] {
            let (folder, live) = Folder::with_task();
            let mut live = folder.across(live, is_down, || {
                folder.append("log", "2,b\n");
                folder.copy("log.1", 1);
                folder.truncate(text);
            });
            assert_eq!(live.ids(), [2, 3]);
            let mut live = folder.across(live, true, || drop(folder.append("log", "4,d\n")));
            assert_eq!(live.ids(), [4]);
        }
    }
}

#[test]
fn a_log_that_begins_alike_after_a_truncation_loses_nothing() {
    for is_down in [false, true] {
        let (folder, live) = Folder::with_task();
        let mut live = folder.across(live, is_down, || {
            folder.append("log", "2,b\n");
            folder.copy("log.1", 1);
            folder.truncate("id,name\n1,a\n3,c\n");
        });
        assert_eq!(live.ids(), [2, 1, 3]);
    }
}

#[test]
fn a_long_banner_hides_no_generation() {
    for (is_down, is_compressed) in CASES {
        // Only a restore looks for a copy however much has been read.
        let sizes = [300, 3000].into_iter().chain(is_down.then_some(20_000));
        for rows in sizes.take(effort(1, 3)) {
            let banner = format!("id,name\n{}", "0,a\n".repeat(rows));
            let folder = Folder::new(&banner);
            let mut live = Live::start(folder.source(), None);
            assert_eq!(live.ids().len(), rows);
            let mut live = folder.across(live, is_down, || {
                folder.append("log", "1,a\n");
                folder.copy_and_truncate("log.2", is_compressed, &format!("{banner}2,a\n"));
                folder.copy_and_truncate("log.1", is_compressed, &format!("{banner}3,a\n"));
            });
            let zeros = vec![0; rows];
            assert!(live.ids() == [&[1][..], &zeros, &[2], &zeros, &[3]].concat(), "{rows}");
        }
    }
}

#[test]
fn generations_that_are_all_the_same_are_all_read() {
    for (is_down, is_compressed) in CASES {
        let (folder, live) = Folder::with_task();
        let mut live = folder.across(live, is_down, || {
            for name in ["log.3", "log.2", "log.1"] {
                folder.copy_and_truncate(name, is_compressed, "id,name\n1,a\n");
            }
        });
        assert_eq!(live.ids(), [1, 1, 1]);
        folder.append("log", "2,b\n");
        assert_eq!(live.ids(), [2]);
    }
}

#[test]
fn a_log_that_was_truncated_before_may_begin_with_all_of_its_copy() {
    for (is_down, is_compressed) in CASES {
        let (folder, mut live) = Folder::with_task();
        folder.copy_and_truncate("log-20130130", is_compressed, "2,b\n");
        assert_eq!(live.ids(), [2]);
        let mut live = folder.across(live, is_down, || {
            folder.copy_and_truncate("log-20130131", is_compressed, "2,b\n3,c\n");
        });
        assert_eq!(live.ids(), [2, 3]);

        // A copy under another kind of name is not rotation's.
        fs::copy(folder.path("log"), folder.path("log.20130131.bak")).unwrap();
        tick();
        folder.append("log", "4,d\n");
        assert_eq!(live.ids(), [4]);
    }
}

#[test]
fn a_fresh_copy_counts_as_truncated_once_no_truncation_has_come() {
    let (folder, mut live) = Folder::with_task();
    folder.copy_and_truncate("log-20130130", false, "2,b\n");
    assert_eq!(live.ids(), [2]);
    fs::copy(folder.path("log"), folder.path("log-20130131")).unwrap();
    tick();
    folder.truncate("2,b\n3,c\n");
    assert_eq!(Vec::from_iter((0..1000).flat_map(|_| live.ids())), [2, 3]);
}

#[test]
fn a_log_that_grows_between_copy_and_truncation_is_not_read_twice() {
    let (folder, mut live) = Folder::with_task();
    folder.copy_and_truncate("log-20130130", false, "2,b\n");
    assert_eq!(live.ids(), [2]);
    fs::copy(folder.path("log"), folder.path("log-20130131")).unwrap();
    tick();
    folder.append("log", "3,c\n");
    assert_eq!(live.ids(), NONE);
    folder.truncate("4,d\n");
    live.assert_fails(were_missed);
}

#[test]
fn rows_that_came_between_copy_and_truncation_count_once_if_they_were_read() {
    for is_down in [false, true] {
        let (folder, mut live) = Folder::with_task();
        folder.copy("log.1", 1);
        folder.append("log", "2,b\n");
        assert_eq!(live.ids(), [2]);
        assert_eq!(folder.across(live, is_down, || folder.truncate("3,c\n")).ids(), [3]);
    }
}

#[test]
fn what_was_seen_between_copy_and_truncation_but_not_read_fails_the_task() {
    for is_down in [false, true] {
        let (folder, mut live) = Folder::with_task();
        folder.copy("log.1", 1);
        folder.append("log", "2,half");
        assert_eq!(live.ids(), NONE);
        folder.across(live, is_down, || folder.truncate("3,c\n")).assert_fails(were_missed);
    }
}

#[test]
fn neither_half_of_a_row_that_a_truncation_cut_passes_for_a_row() {
    let folder = Folder::new("id,name\n1,a\n12");
    let start = |snapshot| Live::with_bad_rows(folder.source().with_bad_rows(), snapshot);
    let mut live = start(None);
    assert_eq!(live.ids(), [1]);
    folder.copy("log.1", 1);
    folder.truncate("34,b\n5,c\n");
    assert_eq!(live.ids(), [5]);
    assert_eq!(live.bad_rows(), [(3, "12".to_owned()), (1, "34,b".to_owned())]);

    let snapshot = live.suspend();
    folder.append("log", "6,d\n");
    assert_eq!(start(Some(&snapshot)).ids(), [6]);
}

#[test]
fn zeros_before_the_first_row_are_no_part_of_it() {
    for count in [2, 7, 8, 100_000, 20 << 20] {
        let path = file([&vec![0; count][..], b"id,name\n1,a\n2,b\n"].concat());
        let first = read(&path);
        let rest = run(CsvSource::<Row>::open(&path).unwrap(), Some(&first.snapshots[1]));
        assert_eq!(rest.finished(), [row(2, "b")]);
        assert_eq!(first.finished(), [row(1, "a"), row(2, "b")]);
    }
}

#[test]
fn a_file_of_nothing_but_zeros_is_refused() {
    let run = run(JsonLinesSource::<Row>::open(file([0; 100])).unwrap(), None);
    assert!(matches!(run.error().kind(), ReadErrorKind::Unsupported { .. }));
}

#[test]
fn a_generation_that_is_copied_after_it_was_left_is_not_read_again() {
    for is_down in [false, true] {
        let (folder, mut live) = Folder::with_task();
        folder.rotate("log.tmp", 1, "id,name\n");
        assert_eq!(live.ids(), NONE);
        let mut live = folder.across(live, is_down, || {
            fs::copy(folder.path("log.tmp"), folder.path("log.1")).unwrap();
            fs::remove_file(folder.path("log.tmp")).unwrap();
            folder.append("log", "2,b\n");
        });
        assert_eq!(live.ids(), [2]);
    }
}

#[test]
fn a_write_to_a_generation_that_was_left_is_noticed_after_a_restore_too() {
    let (folder, mut live) = Folder::with_task();
    folder.rotate("log.1", 1, "id,name\n3,c\n");
    assert_eq!(live.ids(), [3]);
    folder.across(live, true, || drop(folder.append("log.1", "2,b\n"))).assert_fails(were_missed);
}

#[test]
fn a_generation_is_found_in_gzip_although_the_one_before_was_written_to_later() {
    let folder = Folder::new("id,name\n1,a\n");
    folder.append("log.2", "id,name\n0,z\n");
    folder.touch("log", 1);
    folder.touch("log.2", 2);
    let mut live = Live::start(folder.source(), None);
    assert_eq!(live.ids(), [1]);
    let mut live = folder.across(live, true, || {
        folder.rotate("log.1", 1, "id,name\n2,b\n");
        folder.compress("log.1");
    });
    assert_eq!(live.ids(), [2]);
}

#[test]
fn a_generation_from_a_clock_that_was_ahead_hides_no_later_one() {
    let (folder, mut live) = Folder::with_task();
    folder.copy("log.1", 1 << 33);
    folder.truncate("");
    assert_eq!(live.ids(), NONE);
    let mut live = folder.across(live, true, || {
        folder.append("log", "2,b\n");
        folder.rename("log.1", "log.2");
        folder.copy("log.1", 2);
        folder.truncate("3,c\n");
    });
    assert_eq!(live.ids(), [2, 3]);
}

#[test]
fn an_empty_generation_may_be_compressed_while_the_job_is_down_in_it() {
    let folder = Folder::new("");
    let mut live = Live::start(folder.source(), None);
    assert_eq!(live.ids(), NONE);
    folder.rename("log", "log.1");
    folder.touch("log", 1 << 32);
    assert_eq!(live.ids(), NONE);
    let mut live = folder.across(live, true, || {
        folder.compress("log.1");
        folder.append("log", "id,name\n1,a\n");
    });
    assert_eq!(live.ids(), [1]);
}

#[test]
fn an_earlier_archive_with_the_same_time_does_not_pass_for_a_generation() {
    let folder = Folder::new("id,name\n1,a\n");
    folder.append("log.2.gz", gzip("id,name\n0,z\n"));
    ["log", "log.2.gz"].into_iter().for_each(|name| folder.touch(name, 1));
    let mut live = Live::start(folder.source(), None);
    assert_eq!(live.ids(), [1]);
    folder.copy("log.1", 2);
    folder.replace("id,name\n2,b\n");
    assert_eq!(live.ids(), [2]);
}

#[test]
fn a_missing_generation_fails_the_task_once_no_rotation_can_explain_it() {
    let (folder, mut live) = Folder::with_task();
    folder.rotate("log.3", 1, "id,name\n3,c\n");
    folder.rotate("log.1", 3, "id,name\n4,d\n");
    (1..1200).for_each(|_| assert_eq!(live.ids(), NONE));
    live.assert_fails(were_missed);
}

#[test]
fn generations_with_no_numbers_are_not_skipped() {
    let (folder, live) = Folder::with_task();
    folder.rotate("log.mon", 1, "id,name\n2,b\n");
    folder.rotate("log.tue", 2, "id,name\n3,c\n");
    live.assert_fails(|it| matches!(it, ReadErrorKind::UnclearOrder { .. }));
}

#[test]
fn a_longer_copy_goes_on_at_the_same_row_although_a_backup_is_kept() {
    let (folder, mut live) = Folder::with_task();
    folder.rotate("log~", 1, "id,name\n1,a\n2,b\n");
    assert_eq!(live.ids(), [2]);
}

#[test]
fn another_log_of_a_similar_name_is_no_generation() {
    let folder = Folder::new("");
    folder.append("app.log", "id,name\n");
    folder.append("app.1.log", "id,name\n");
    let mut live = Live::start(CsvSource::open(folder.path("app.log")).unwrap().follow(), None);
    assert_eq!(live.ids(), NONE);
    folder.append("app.1.log", "9,z\n");
    folder.append("app.log", "1,a\n");
    assert_eq!(live.ids(), [1]);
    folder.rename("app.log", "app.log.1");
    folder.append("app.1.log", "8,y\n");
    folder.append("app.log", "id,name\n2,b\n");
    assert_eq!(live.ids(), [2]);
}

#[test]
fn a_log_that_is_missing_since_its_rotation_is_waited_for_only_if_it_is_followed() {
    let folder = Folder::new("id,name\n1,a\n");
    folder.rename("log", "log.1");
    let unfollowed = run(CsvSource::<Row>::open(folder.path("log")).unwrap(), None);
    assert!(matches!(unfollowed.error().kind(), ReadErrorKind::Io(_)));

    let mut live = Live::start(folder.source(), None);
    assert_eq!(live.ids(), NONE);
    let mut live = folder.across(live, true, || drop(folder.append("log", "id,name\n2,b\n")));
    assert_eq!(live.ids(), [2]);
}

#[test]
fn a_row_that_was_given_with_no_line_break_must_not_grow_once_it_is_followed() {
    let folder = Folder::new("id,name\n1,a");
    let first = run(CsvSource::<Row>::open(folder.path("log")).unwrap(), None);
    let mut live = Live::start(folder.source(), Some(&first.snapshots[1]));
    assert_eq!(live.ids(), NONE);
    folder.append("log", "2,b\n");
    live.assert_fails(|it| matches!(it, ReadErrorKind::Replaced));
}

#[test]
fn a_copy_that_was_read_is_not_read_again_under_a_later_time() {
    let changes: [fn(&Folder); 3] = [
        |folder| {
            fs::create_dir(folder.path("backup")).unwrap();
            fs::copy(folder.path("log-20130130"), folder.path("backup/log-20130130")).unwrap();
        },
        |folder| {
            folder.append("log-20130130.gz", gzip(fs::read(folder.path("log-20130130")).unwrap()));
            fs::remove_file(folder.path("log-20130130")).unwrap();
        },
        |folder| folder.append("log-20130130", "").set_modified(SystemTime::now()).unwrap(),
    ];
    for (change, is_down) in changes.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (folder, mut live) = Folder::with_task();
        folder.copy_and_truncate("log-20130130", false, "");
        assert_eq!(live.ids(), NONE);
        let mut live = folder.across(live, is_down, || {
            tick();
            change(&folder);
            folder.append("log", "2,b\n");
        });
        assert_eq!(live.ids(), [2]);
        let mut live = folder.across(live, is_down, || {
            folder.append("log", "3,c\n");
            tick();
            fs::copy(folder.path("log"), folder.path("log-20130131")).unwrap();
            folder.truncate("4,d\n");
        });
        assert_eq!(live.ids(), [3, 4]);
    }
}

#[test]
fn a_log_may_be_truncated_between_being_loaded_and_being_followed() {
    for is_compressed in [false, true] {
        let folder = Folder::new("id,name\n0,z\n");
        folder.copy("log.3", 1);
        folder.truncate("id,name\n1,a\n");
        folder.touch("log", 2);
        let mut load = run(CsvSource::<Row>::open(folder.path("log")).unwrap(), None);
        folder.append("log", "2,b\n");
        folder.copy_and_truncate("log.2", is_compressed, "3,c\n");
        folder.copy_and_truncate("log.1", is_compressed, "4,d\n");
        assert_eq!(Live::start(folder.source(), load.snapshots.pop().as_deref()).ids(), [2, 3, 4]);
    }
}
