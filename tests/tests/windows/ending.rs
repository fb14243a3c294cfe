//! Processing-time windows that are open when the input ends.

use postroom::{Session, Sliding, TimersAtEnd, Tumbling, Windows};
use postroom_tests::*;

/// Each kind, its totals of a 1 at 0 ms and a 2 at 6 ms, and when its last window ends.
fn kinds() -> [(Windows, Vec<i64>, u64); 3] {
    [
        (Tumbling::of(ms(10)).in_processing_time().into(), vec![3], 10),
        (Sliding::of(ms(20)).every(ms(5)).in_processing_time().into(), vec![1, 3, 3, 3, 2], 25),
        (Session::with_gap(ms(10)).in_processing_time().into(), vec![3], 16),
    ]
}

fn ended_at_6_ms(windows: Windows, choice: TimersAtEnd) -> Rig {
    let mut rig = Setup::default().build(|s| {
        let totals = s.key_by(|_| ()).window(windows).aggregate("total", Total);
        totals.map(|it| it.value).timers_at_end(choice)
    });
    rig.send(0, [record(1)]).run().pass(6).send(0, [record(2)]).inputs[0].end();
    rig
}

#[test]
fn by_default_they_are_dropped() {
    for (windows, ..) in kinds() {
        let mut rig = ended_at_6_ms(windows, TimersAtEnd::Drop);
        rig.report();
        assert!(rig.records().iter().all(|total| *total == 1));
    }
}

#[test]
fn they_can_all_be_fired_at_once() {
    for (windows, totals, _) in kinds() {
        let mut rig = ended_at_6_ms(windows, TimersAtEnd::Fire);
        rig.report();
        assert_eq!(rig.records(), totals);
    }
}

#[test]
fn the_last_can_be_waited_for() {
    for (windows, totals, end) in kinds() {
        let mut rig = ended_at_6_ms(windows, TimersAtEnd::Wait);
        rig.run().pass(end - 7).clock.advance(ms(1));
        rig.report();
        assert_eq!(rig.records(), totals);
    }
}
