//! Going on from a snapshot.

use postroom_io::{CsvSource, ReadErrorKind};
use postroom_tests::effort;

use crate::support::*;

const UNTIDY: &str =
    "\u{feff}id,name\r\n1,a\r\n\r\n2,\"b\r\nb\"\r\n3,\u{feff}é\n\n\n4,\"\"\"\"\r5,e";

#[test]
fn a_restore_at_any_row_gives_exactly_the_rest() {
    // The second spans several buffers.
    for path in [UNTIDY, &table(50, 4001)].into_iter().flat_map(plain_and_gzip) {
        let Run { records, snapshots, .. } = read(&path);
        assert_eq!(snapshots.len(), records.len() + 2);
        for (done, snapshot) in snapshots.iter().enumerate().step_by(effort(7, 1)) {
            assert_eq!(resume(&path, snapshot).finished(), records[done.min(records.len())..]);
        }
    }
}

#[test]
fn line_numbers_stay_right_after_a_restore_at_any_row() {
    for path in plain_and_gzip(format!("{UNTIDY}\r\n\r\nbad,f\n")) {
        let first = read(&path);
        assert_eq!((first.error().line(), first.snapshots.len()), (Some(12), 6));
        for snapshot in &first.snapshots {
            assert_eq!(resume(&path, snapshot).error().line(), Some(12));
        }
    }
}

#[test]
fn a_file_may_be_moved_and_appended_to() {
    for (before, added) in [("id,name\n1,a\n", "2,b\n"), ("id,name\n1,a", "\n2,b")] {
        let plain = (before.into(), added.into());
        for (before, added) in [plain, (gzip(before), gzip(added))] {
            let snapshot = &read(&file(&before)).snapshots[1];
            assert_eq!(resume(&file([before, added].concat()), snapshot).finished(), [row(2, "b")]);
        }
    }
}

#[test]
fn appending_to_a_row_that_was_emitted_is_an_error() {
    let snapshot = &read(&file("id,name\n1,a")).snapshots[1];
    let run = resume(&file("id,name\n1,a2,b\n"), snapshot);
    assert!(matches!(run.error().kind(), ReadErrorKind::Replaced));
}

#[test]
fn a_shortened_file_is_an_error_even_past_the_position() {
    let snapshot = &read(&file(table(3, 1))).snapshots[1];
    for (text, size) in [(table(2, 1), 16), (String::new(), 0)] {
        assert_eq!(
            message(resume(&file(text), snapshot).error()),
            format!(
                ": the file had 20 bytes at the snapshot but now has {size}; \
                 put the original back, or start again without the snapshot"
            )
        );
    }
}

#[test]
fn a_change_anywhere_in_what_was_read_is_an_error() {
    let text = table(50, 4001);
    for (from, to) in [("id,", "no,"), ("\n1,x", "\n1,y"), ("\n20,x", "\n20,y"), ("x\n41", "y\n41")]
    {
        let changed = plain_and_gzip(text.replace(from, to) + &table(50, 100));
        for (original, changed) in plain_and_gzip(&text).iter().zip(&changed) {
            let run = resume(changed, &read(original).snapshots[40]);
            assert!(matches!(run.error().kind(), ReadErrorKind::Replaced), "{}", run.error());
        }
    }
}

#[test]
fn a_bad_row_can_be_mended_before_a_restore() {
    let failed = read(&file("id,name\n1,a\n?,b\n"));
    assert_eq!(
        resume(&file("id,name\n1,a\n2,b\n"), &failed.snapshots[1]).finished(),
        [row(2, "b")]
    );
}

#[test]
fn a_large_plain_file_is_checked_only_at_the_ends_of_what_was_read() {
    let text = table(19, 1 << 20);
    let first = read(&file(&text));
    let resume_with = |from, to| resume(&file(text.replace(from, to)), &first.snapshots[17]);

    assert_eq!(resume_with("\n9,x", "\n9,y").finished(), first.records[17..]);
    for (from, to) in [("\n1,x", "\n1,y"), ("x\n18,", "y\n18,")] {
        assert!(matches!(resume_with(from, to).error().kind(), ReadErrorKind::Replaced));
    }
}

#[test]
fn snapshots_taken_after_a_restore_of_a_large_file_restore_too() {
    for path in plain_and_gzip(table(19, 1 << 20) + "bad,x\n").iter().take(effort(1, 2)) {
        let second = resume(path, &read(path).snapshots[17]);
        let third = resume(path, &second.snapshots[1]);
        assert_eq!((third.records.len(), third.error().line()), (1, Some(21)));
    }
}

#[cfg(unix)]
#[test]
fn a_long_way_back_to_the_position_holds_up_no_snapshot() {
    let path = file(table(9, 1 << 20));
    let (source, first) = (CsvSource::<Row>::open(&path).unwrap(), read(&path));
    let progress = source.progress();
    let snapshot = crate::live::Live::start(source, Some(&first.snapshots[8])).suspend();
    assert!(progress.bytes_read() < 4 << 20);
    assert_eq!(resume(&path, &snapshot).finished(), first.records[8..]);
}

#[test]
fn a_finished_file_is_checked_by_its_size_and_its_ends() {
    let text = table(50, 4001);
    let paths = [file(&text), file(table(1, 1))];
    let first = run(CsvSource::<Row>::open_all(&paths).unwrap(), None);
    let resume_with = |text: String| {
        std::fs::write(&paths[0], text).unwrap();
        run(CsvSource::<Row>::open_all(&paths).unwrap(), Some(&first.snapshots[51]))
    };

    assert_eq!(resume_with(text.replace("\n20,x", "\n20,y")).finished(), []);
    for (from, to) in [("\n1,x", "\n1,y"), ("\n50,x", "\n50,y")] {
        let run = resume_with(text.replace(from, to));
        assert!(matches!(run.error().kind(), ReadErrorKind::Replaced));
    }
    assert_eq!(resume_with(text + "51,z\n").finished(), [row(51, "z")]);
}

#[test]
fn a_change_far_into_gzip_is_found_before_any_row_and_may_be_tolerated() {
    let text = table(4, 1 << 20);
    let snapshot = &read(&file(gzip(&text))).snapshots[3];
    let changed =
        file(gzip(text.replace("\n3,x", "\n3,y") + &format!("5,{}\n", "ab".repeat(9000))));

    let refused = resume(&changed, snapshot);
    assert!(
        matches!(refused.error().kind(), ReadErrorKind::Replaced) && refused.records.is_empty()
    );
    let source = CsvSource::<Row>::open(&changed).unwrap().tolerate_changes();
    assert_eq!(run(source, Some(snapshot)).finished().len(), 5);
}
