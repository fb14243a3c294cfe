//! A folder as a source.

use std::fs;
use std::io::Write;
use std::time::{Duration, SystemTime};

use flate2::write::GzEncoder;
use postroom::{Barrier, CheckpointId, Checkpoints, EventTime, Job, KeyState, Stream, Timestamp};
use postroom_io::{CsvSource, FileSink, JsonLinesSource};
use postroom_tests::effort;

use crate::live::*;
use crate::support::{Dir, Random, assert_fails, lines};

#[test]
fn a_folder_is_read_at_any_depth_but_for_temporary_files() {
    let dir = Dir::new();
    let passed_over = [".part-1.jsonl.unfinished", "_SUCCESS", "_temporary/a", "a.TMP", "a.part"];
    passed_over.into_iter().for_each(|name| drop(dir.append(name, "9\n")));
    for (name, text) in [("a.jsonl", "1\n"), ("b", "2"), ("empty", ""), ("x/y/c.jsonl", "3\n")] {
        dir.append(name, text);
    }
    let globs: [(_, &[u64]); 5] = [
        ("", &[1, 2, 3]),
        ("*.jsonl", &[1]),
        ("**/*.jsonl", &[1, 3]),
        ("*/y/*", &[3]),
        ("*.part", &[9]),
    ];
    for (glob, expected) in globs {
        let mut live = Live::of(folder(&dir, glob), None);
        assert_eq!(live.sorted(), expected, "{glob}");
        assert_eq!(live.watermark(), Timestamp::MAX, "it ends");
    }
}

#[test]
fn a_path_that_is_no_folder_or_glob_is_refused() {
    let dir = Dir::new();
    dir.append("a[1]/file", "1\n");
    let open = |path| JsonLinesSource::<u64>::folder(dir.path(path));
    for (path, words) in [("gone", "gone"), ("gone/*", "gone"), ("[a", "no valid glob")] {
        assert_fails(open(path), words);
    }
    assert_fails(open("a[1]/file"), "directory");
    assert_eq!(Live::of(open("a[1]").unwrap(), None).sorted(), [1]);
}

#[test]
fn a_file_is_found_whatever_its_name_and_time() {
    let dir = Dir::new();
    dir.put("m", "1\n");
    let mut live = watch(&dir, None);
    assert_eq!(live.sorted(), [1]);
    dir.append(".old", "2\n").set_modified(SystemTime::UNIX_EPOCH).unwrap();
    dir.rename(".old", "a");
    assert_eq!(live.sorted(), [2]);
    assert_eq!(watch(&dir, Some(&live.suspend())).sorted(), NONE);
}

#[test]
fn a_file_that_is_being_written_gives_whole_rows_and_holds_the_watermark() {
    let dir = Dir::new();
    dir.append("slow", "1\n2\n3");
    dir.put("fast", lines([100, 101]));
    let mut live = watch(&dir, None);
    assert_eq!(live.sorted(), [1, 2, 100, 101]);
    dir.append("slow", "0\n4");
    assert_eq!(live.sorted(), [30]);

    let mut live = watch(&dir, Some(&live.suspend()));
    dir.append("slow", "0");
    assert_eq!(live.sorted(), NONE);
    assert_eq!(live.after(58 * SECOND).unwrap(), NONE);
    assert_eq!(live.after(2 * SECOND).unwrap(), [40], "it has been quiet for a minute");
    assert_eq!(live.seen.borrow().late, 0);
}

#[test]
fn gzip_and_csv_may_arrive_a_byte_at_a_time() {
    let text = "n,text\n10,\"a\nb\"\n20,é\n";
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::none());
    gzip.write_all(text.as_bytes()).unwrap();
    for bytes in [text.into(), gzip.finish().unwrap()] {
        let dir = Dir::new();
        let source = CsvSource::<(u64, String)>::folder(dir.path("")).unwrap().follow();
        let (mut live, mut numbers) = (Live::new(source, |it| it.0, None), Vec::new());
        for byte in bytes {
            dir.append("a", [byte]);
            numbers.extend(live.sorted());
        }
        numbers.extend(live.after(100 * SECOND).unwrap());
        assert_eq!(numbers, [10, 20]);
    }
}

#[test]
fn a_whole_json_value_needs_no_line_break() {
    let dir = Dir::new();
    dir.append("a", "[1]\n[2]");
    let source = JsonLinesSource::<(u64,)>::folder(dir.path("")).unwrap().follow();
    let mut live = Live::new(source, |it| it.0, None);
    assert_eq!(live.sorted(), [1, 2]);
    dir.append("a", "\n[3");
    assert_eq!(live.sorted(), NONE);
    dir.append("a", "]");
    assert_eq!(live.sorted(), [3]);
}

#[test]
fn a_file_that_is_renamed_copied_over_or_linked_is_not_read_again() {
    let dir = Dir::new();
    dir.put("a", "1\n2\n");
    let mut live = watch(&dir, None);
    assert_eq!(live.sorted(), [1, 2]);
    dir.rename("a", "done/a");
    dir.put("a", "3\n");
    assert_eq!(live.sorted(), [3]);
    dir.put("a", "3\n4\n");
    #[cfg(unix)]
    std::os::unix::fs::symlink(dir.path("a"), dir.path("0-latest")).unwrap();
    assert_eq!(live.sorted(), [4]);

    let snapshot = live.suspend();
    dir.rename("done/a", "done/b");
    assert_eq!(watch(&dir, Some(&snapshot)).sorted(), NONE);
}

#[test]
fn other_content_under_an_old_name_is_new_unless_it_begins_alike() {
    let dir = Dir::new();
    dir.put("a", "1\n2\n");
    let mut live = watch(&dir, None);
    assert_eq!(live.sorted(), [1, 2]);
    dir.put("a", "3\n4\n");
    assert_eq!(live.sorted(), [3, 4]);
    fs::write(dir.path("a"), "5\n6\n7\n").unwrap();
    assert_eq!(live.sorted(), [5, 6, 7]);
    for (text, expected) in [("", &NONE[..]), ("5\n6", &NONE), ("5\n6\n7\n8\n", &[8])] {
        fs::write(dir.path("a"), text).unwrap();
        assert_eq!(live.sorted(), expected, "it is being sent again");
    }

    let snapshot = live.suspend();
    dir.put("a", "5\n9\n9\n9\n");
    assert_fails(watch(&dir, Some(&snapshot)).after(SECOND), "rows that were read have changed");
    let tolerant = folder(&dir, "").tolerate_changes();
    assert_eq!(Live::of(tolerant, Some(&snapshot)).sorted(), [5, 9, 9, 9]);
}

#[test]
fn losing_a_file_that_is_half_read_or_the_whole_folder_fails_the_task() {
    let dir = Dir::new();
    dir.append("in/a", "1\n2");
    let start = |snapshot| Live::of(folder(&dir, "in").follow(), snapshot);
    let mut live = start(None);
    assert_eq!(live.sorted(), [1]);
    let snapshot = live.suspend();
    dir.put("in/a", "7\n8\n");
    assert_fails(start(Some(&snapshot)).after(SECOND), "only part of it had been read");
    dir.remove("in/a");
    assert_fails(start(Some(&snapshot)).after(SECOND), "only part of it had been read");

    let mut live = start(None);
    dir.rename("in", "out");
    assert_fails(live.after(SECOND), "in: No such file");
}

#[test]
fn files_that_are_deleted_leave_the_state() {
    let (dir, mut sizes, mut snapshot) = (Dir::new(), Vec::new(), None::<Vec<u8>>);
    for round in 0..4 {
        let numbers = Vec::from_iter(round * 50..(round + 1) * 50);
        numbers.iter().for_each(|&it| dir.put(&it.to_string(), lines([it])));
        let mut live = watch(&dir, snapshot.as_deref());
        assert_eq!(live.sorted(), numbers);
        numbers.iter().for_each(|it| dir.remove(&it.to_string()));
        assert_eq!(live.sorted(), NONE);
        sizes.push(snapshot.insert(live.suspend()).len());
    }
    assert!(sizes.iter().all(|size| *size < 2000), "{sizes:?}");
}

#[test]
fn thousands_of_files_make_no_record_late_and_the_watermark_rises_as_they_are_read() {
    let dir = Dir::new();
    for file in 0..2000 {
        dir.append(&format!("{:04}", file * 7919 % 2000), lines(file * 4..file * 4 + 4));
    }
    let mut live = watch(&dir, None);
    assert!(live.sorted().into_iter().eq(0..8000));
    assert_eq!(live.watermark(), time(7999) - Duration::from_millis(1));
    let seen = live.seen.take();
    assert_eq!(seen.late, 0);
    assert!(seen.watermarks.len() >= 2000, "{}", seen.watermarks.len());
}

#[test]
fn crashes_lose_and_repeat_no_row_and_make_none_late() {
    for seed in 0..effort(5, 40) {
        let (dir, mut random) = (Dir::new(), Random(seed));
        let (mut committed, mut snapshot) = (Vec::new(), None::<Vec<u8>>);
        let (mut next, mut names) = (0, Vec::<String>::new());
        for round in 0..=8 {
            // Files overlap in time, and their names say nothing of it.
            let mut files = vec![Vec::new(); 1 + random.below(4) as usize];
            for _ in 0..random.below(30) {
                let file = random.below(files.len() as u64) as usize;
                files[file].push(next);
                next += 1;
            }
            for numbers in files {
                names.push(format!("{}-{}", random.below(100), names.len()));
                dir.put(names.last().unwrap(), lines(numbers));
            }
            let name = &mut names[0];
            dir.rename(&name.clone(), {
                name.push('x');
                name
            });

            let mut live = watch(&dir, snapshot.as_deref());
            let (handle, mut left) = (live.task.handle(), random.below(25) + 1);
            live.seen.borrow_mut().hook = Some(Box::new(move || {
                left = left.wrapping_sub(1);
                if left == 0 {
                    handle.barrier(Barrier::new(CheckpointId::new(round + 1)));
                }
            }));
            let numbers = live.after(SECOND).unwrap();
            let seen = live.seen.take();
            assert_eq!(seen.late, 0, "seed {seed}");
            match seen.saved {
                _ if round == 8 => committed.extend(numbers),
                Some((bytes, count)) => {
                    committed.extend(&numbers[..count]);
                    snapshot = Some(bytes);
                }
                None => {}
            }
        }
        committed.sort_unstable();
        assert_eq!(committed, Vec::from_iter(0..next), "seed {seed}");
    }
}

#[test]
fn a_bad_row_is_reported_with_its_file() {
    let dir = Dir::new();
    dir.append("x/a", "1\nno\n");
    assert_fails(Live::of(folder(&dir, ""), None).after(SECOND), "x/a, line 2");
}

#[test]
fn a_partition_is_never_temporary_and_a_glob_takes_only_the_temporary_names_that_it_has() {
    let dir = Dir::new();
    for (name, text) in [("file=a.tmp/a", "1\n"), ("x/_raw/a", "2\n"), ("x/_raw/.a.Xq3", "9\n")] {
        dir.append(name, text);
    }
    let found = ["", "*/_raw/*"].map(|glob| Live::of(folder(&dir, glob), None).sorted());
    assert_eq!(found, [[1], [2]]);
}

#[test]
fn a_jobs_own_output_is_not_its_input_but_is_another_jobs() {
    let dir = Dir::new();
    dir.append("in.jsonl", "1\n2\n3\n");
    let (root, state) = (dir.path(""), dir.path("_checkpoints"));
    let copy = move || {
        let root = root.clone();
        let mut job = Job::parallel("copy", 2, move |worker| {
            let numbers = worker.read(JsonLinesSource::<u64>::folder(&root)?, EventTime::given());
            let out = FileSink::json_lines(root.join("out"));
            Ok(numbers
                .key_by(|n| *n)
                .process_with("copies", |n, _: &mut KeyState<u64, ()>, cx| {
                    cx.emit(n);
                    Ok(())
                })
                .sink("out", out))
        });
        job.checkpoints(Checkpoints::in_dir(&state));
        job.run().unwrap().records()
    };
    assert_eq!([copy(), copy()], [3, 3]);

    let all = Stream::from_source(
        JsonLinesSource::<u64>::folder(dir.path("")).unwrap(),
        EventTime::given(),
    );
    assert_eq!(all.for_each("all", |_| Ok(())).build().unwrap().run().unwrap().records(), 6);
}

/// Copies one folder to another, and returns how many records all its runs have read.
fn copy_folder(dir: &Dir, from: &str, to: FileSink<u64>) -> u64 {
    let numbers = Stream::from_source(folder(dir, from), EventTime::given());
    let copy = numbers.sink("out", to).checkpoints(Checkpoints::in_dir(dir.path("_checkpoints")));
    copy.build().unwrap().run().unwrap().records()
}

#[test]
fn another_jobs_output_below_the_sinks_folder_is_input() {
    let dir = Dir::new();
    for from in ["raw", "stage=raw"] {
        dir.append(&format!("{from}/part-000000000000-0123456789abcdef.jsonl"), "1\n2\n");
    }
    let copy = || {
        let out = FileSink::json_lines(dir.path("")).partition_by("parity", |n: &u64| n % 2);
        copy_folder(&dir, "", out)
    };
    assert_eq!([copy(), copy()], [4, 4]);
}

#[cfg(unix)]
#[test]
fn a_jobs_own_output_is_not_its_input_through_a_link() {
    let dir = Dir::new();
    dir.append("in/numbers.jsonl", "1\n2\n");
    std::fs::create_dir(dir.path("elsewhere")).unwrap();
    std::os::unix::fs::symlink(dir.path("elsewhere"), dir.path("in/out")).unwrap();
    let copy = |to| copy_folder(&dir, "in", FileSink::json_lines(dir.path(to)));
    assert_eq!(["in/out", "in/out", "out"].map(copy), [2, 2, 2]);
}

#[test]
fn what_a_job_wrote_is_not_its_input_after_its_sink_has_changed() {
    let dir = Dir::new();
    dir.append("in/numbers.jsonl", "1\n2\n");
    let out = |path| FileSink::json_lines(dir.path(path));
    let sinks = [out("in/out").partition_by("parity", |n: &u64| n % 2), out("in/out"), out("out")];
    assert_eq!(sinks.map(|sink| copy_folder(&dir, "in", sink)), [2, 2, 2]);
}

#[cfg(unix)]
#[test]
fn nor_is_a_partition_that_was_moved_and_linked_back() {
    let dir = Dir::new();
    dir.append("in/numbers.jsonl", "1\n2\n");
    let out = || FileSink::json_lines(dir.path("in/out")).partition_by("parity", |n: &u64| n % 2);
    assert_eq!(copy_folder(&dir, "in", out()), 2);
    fs::rename(dir.path("in/out/parity=1"), dir.path("cold")).unwrap();
    std::os::unix::fs::symlink(dir.path("cold"), dir.path("in/out/parity=1")).unwrap();
    assert_eq!(copy_folder(&dir, "in", out()), 2);
}

#[test]
fn files_that_are_passed_over_lengthen_the_pause_between_listings() {
    let dir = Dir::new();
    (0..500).for_each(|n| drop(dir.append(&format!("{n}.txt"), "")));
    let mut live = Live::of(folder(&dir, "*.jsonl").follow(), None);
    assert_eq!(live.after(Duration::ZERO).unwrap(), NONE);
    dir.append("new.jsonl", "1\n");
    assert_eq!(live.after(Duration::from_millis(240)).unwrap(), NONE);
    assert_eq!(live.after(Duration::from_millis(20)).unwrap(), [1]);
}
