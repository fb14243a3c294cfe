//! The rule for windows that are the same for every key: tumbling, sliding and calendar ones. A part is a pane.

use std::time::Duration;

use postroom_mailbox::Timestamp;

use super::cuts::Cuts;
use super::outline::{Arrival, Firing, MILLISECOND, Outline, Part, Rule, Status, Values};
use crate::builtin::window::grid::clamp;
use crate::builtin::window::update::Timing;

pub(super) struct Aligned {
    pub(super) cuts: Cuts,
    pub(super) lateness: Duration,
    /// How many empty windows a key gives in a row.
    pub(super) most_empties: u32,
}

fn wide(time: Timestamp) -> i128 {
    time.as_millis().into()
}

impl Aligned {
    fn firing(&self, outline: &Outline, last: i128, timing: Timing) -> Firing {
        let (window, last) = (self.cuts.bounds(last), clamp(last));
        let first = outline.parts.partition_point(|it| it.start < window.start);
        let parts = first..outline.parts.partition_point(|it| it.start <= last);
        Firing { window, last, parts, timing }
    }

    /// The first window from `least` on that has a part which is `wanted`.
    fn first_with(
        &self,
        outline: &Outline,
        least: i128,
        wanted: fn(&Part) -> bool,
    ) -> Option<i128> {
        let start = self.cuts.bounds(least).start;
        let first = outline.parts.partition_point(|it| it.start < start);
        let part = outline.parts.range(first..).find(|it| wanted(it))?;
        Some(least.max(*self.cuts.windows_of(part.start).start()))
    }

    /// Has a record's windows fire: on time if the watermark is before them, and otherwise again at once.
    fn arm(&self, outline: &mut Outline, (earliest, latest): (i128, i128), watermark: Timestamp) {
        let mut open = earliest;
        if earliest <= wide(watermark) {
            open = self.cuts.window_after(wide(watermark));
            let erased = wide(watermark) - self.lateness.as_millis() as i128;
            let first = clamp(earliest.max(self.cuts.window_after(erased)));
            let last = clamp(latest).min(watermark);
            if first <= last {
                let (from, to) = outline.again.unwrap_or((first, last));
                outline.again = Some((from.min(first), to.max(last)));
                outline.wake_by(first);
            }
        }
        if open <= latest {
            outline.next = Some(outline.next.map_or(open, |next| next.min(open)));
            outline.wake_by(clamp(open));
        }
    }

    fn fire_on_time(
        &self,
        outline: &mut Outline,
        last: i128,
        reached: Timestamp,
    ) -> Option<Firing> {
        let firing = self.firing(outline, last, Timing::OnTime);
        if firing.parts.start == outline.parts.len() && firing.window.start > reached {
            outline.next = None;
            return None;
        }
        outline.empties =
            if firing.parts.is_empty() { outline.empties.saturating_add(1) } else { 0 };
        let following = self.cuts.window_after(last);
        outline.next = match self.cuts.bounds(following).start {
            // The windows beyond would all seem to start at the end of time, where a record may be.
            Timestamp::MAX if *self.cuts.windows_of(Timestamp::MAX).end() < following => None,
            _ if outline.empties < self.most_empties => Some(following),
            _ => self.first_with(outline, following, |_| true),
        };
        Some(firing)
    }
}

impl Rule for Aligned {
    fn merges(&self) -> bool {
        self.cuts.overlap()
    }

    fn may_have_missed(&self, _: &Outline, Arrival { time, watermark, .. }: Arrival) -> bool {
        let windows = self.cuts.windows_of(time);
        !windows.is_empty() && clamp(*windows.start()) <= watermark
    }

    fn add(&self, outline: &mut Outline, values: &mut dyn Values, arrival: Arrival) -> bool {
        let Arrival { time, watermark, .. } = arrival;
        let place = outline.parts.partition_point(|it| it.start <= time);
        let found = place.checked_sub(1).filter(|it| time <= outline.parts[*it].last);
        // Most records find their pane with its windows armed, and so need no look at a calendar.
        let is_armed =
            |part: usize| outline.next.is_some_and(|next| next <= wide(outline.parts[part].last));
        if time <= watermark || !found.is_some_and(is_armed) {
            let (earliest, latest) = self.cuts.windows_of(time).into_inner();
            if earliest > latest || clamp(latest) + self.lateness <= watermark {
                return time + self.lateness > watermark;
            }
            self.arm(outline, (earliest, latest), watermark);
            let last = self.cuts.end_of_pane(time, earliest);
            match outline.parts.get_mut(place) {
                _ if found.is_some() => {}
                Some(later) if later.start <= last => later.start = time,
                _ => {
                    let part = Part { start: time, newest: time, last, status: Status::Changed };
                    outline.parts.insert(place, part);
                    values.insert_empty(place);
                }
            }
        }
        let part = found.unwrap_or(place);
        outline.parts[part].status = Status::Changed;
        values.add_record(part);
        true
    }

    fn fire(
        &self,
        outline: &mut Outline,
        _: &mut dyn Values,
        time: Timestamp,
        reached: Timestamp,
    ) -> Option<Firing> {
        if let Some((from, to)) = outline.again.filter(|(from, _)| *from <= time) {
            let following = self.cuts.window_after(wide(from));
            outline.again = (following <= wide(to)).then_some((clamp(following), to));
            return Some(self.firing(outline, wide(from), Timing::Late))
                .filter(|it| !it.parts.is_empty());
        }
        outline.next = outline.next.map(|next| self.cuts.renew(next));
        let last = outline.next.filter(|next| clamp(*next) <= time)?;
        self.fire_on_time(outline, last, reached)
    }

    fn tidy(&self, outline: &mut Outline, values: &mut dyn Values, time: Timestamp) {
        outline.timer = outline.next.map(clamp);
        if let Some((from, _)) = outline.again {
            return outline.wake_by(from);
        }
        while let Some(oldest) = outline.parts.front() {
            let latest = *self.cuts.windows_of(oldest.start).end();
            let expiry = clamp(latest) + self.lateness;
            if outline.next.is_some_and(|next| next <= latest) {
                return;
            } else if expiry > time {
                return outline.wake_by(expiry);
            }
            outline.parts.pop_front();
            values.remove_first();
        }
    }

    fn next_changed(
        &self,
        outline: &Outline,
        from: Timestamp,
    ) -> Option<(Firing, Option<Timestamp>)> {
        let least = self.cuts.renew(outline.next?).max(self.cuts.window_after(wide(from) - 1));
        let last = self.first_with(outline, least, |part| part.status == Status::Changed)?;
        let after = (clamp(last) < Timestamp::MAX).then(|| clamp(last) + MILLISECOND);
        Some((self.firing(outline, last, Timing::Early), after))
    }

    fn last_firing(&self, outline: &Outline) -> Option<Timestamp> {
        Some(clamp(*self.cuts.windows_of(outline.parts.back()?.start).end()))
    }
}
