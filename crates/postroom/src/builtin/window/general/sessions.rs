//! The rule for sessions. In order of time, a record joins the session before it if it touches that and is
//! within its longest length.
//!
//! A record that is yet to come may move a session's start, and so where its length runs out. So with a longest
//! length each timestamp is a part of its own until the watermark has *settled* it.

use std::time::Duration;

use postroom_mailbox::Timestamp;

use super::outline::{Arrival, Firing, MILLISECOND, Outline, Part, Rule, Status, Values};
use crate::builtin::window::Window;
use crate::builtin::window::update::Timing;
use crate::state::TimeDomain;

pub(super) struct Sessions {
    /// `None` if each record has its own.
    pub(super) gap: Option<Duration>,
    pub(super) longest: Option<Duration>,
    pub(super) lateness: Duration,
    pub(super) domain: TimeDomain,
}

/// The last millisecond that a span of time reaches into, and at least its first.
fn last_of(start: Timestamp, length: Duration) -> Timestamp {
    let millis = length.as_nanos().div_ceil(1_000_000).saturating_sub(1);
    start + Duration::from_millis(millis.try_into().unwrap_or(u64::MAX))
}

fn joined(session: Part, later: Part) -> Part {
    let status = if later.status == Status::Changed { later.status } else { session.status };
    Part {
        newest: session.newest.max(later.newest),
        last: session.last.max(later.last),
        status,
        ..session
    }
}

fn first_unfired(outline: &Outline) -> Option<usize> {
    outline.parts.iter().position(|part| part.status != Status::Fired)
}

impl Sessions {
    /// The last millisecond that a session may reach.
    fn limit(&self, session: Part) -> Timestamp {
        self.longest.map_or(Timestamp::MAX, |longest| last_of(session.start, longest))
    }

    fn last(&self, session: Part) -> Timestamp {
        session.last.min(self.limit(session))
    }

    fn takes(&self, session: Part, later: Part) -> bool {
        later.start <= session.last + MILLISECOND && later.newest <= self.limit(session)
    }

    /// When a session fires. A record at its end would still touch it, so the watermark must get there.
    fn due(&self, session: Part) -> Timestamp {
        match self.domain {
            TimeDomain::Event => self.last(session) + MILLISECOND,
            TimeDomain::Processing => self.last(session),
        }
    }

    fn firing(&self, session: Part, parts: std::ops::Range<usize>, timing: Timing) -> Firing {
        let last = self.last(session);
        Firing { window: Window::new(session.start, last + MILLISECOND), last, parts, timing }
    }

    /// Merges into a session the parts that it takes, of those that start by `settled`.
    fn settle(
        &self,
        outline: &mut Outline,
        values: &mut dyn Values,
        session: usize,
        settled: Timestamp,
    ) {
        let parts = &mut outline.parts;
        while let Some(&later) = parts.get(session + 1)
            && later.start <= settled
            && self.takes(parts[session], later)
        {
            parts[session] = joined(parts[session], later);
            parts.remove(session + 1);
            values.merge_next(session);
        }
    }
}

impl Rule for Sessions {
    fn merges(&self) -> bool {
        true
    }

    fn may_have_missed(&self, outline: &Outline, Arrival { time, .. }: Arrival) -> bool {
        !outline.parts.iter().any(|part| (part.start..=self.last(*part)).contains(&time))
    }

    fn add(&self, outline: &mut Outline, values: &mut dyn Values, arrival: Arrival) -> bool {
        let Arrival { time, gap, watermark } = arrival;
        let settled = match (self.longest, self.domain) {
            (Some(_), TimeDomain::Event) => watermark,
            _ => Timestamp::MAX,
        };
        if let Some(open) = self.longest.and_then(|_| first_unfired(outline)) {
            self.settle(outline, values, open, settled);
        }
        let last = last_of(time, self.gap.unwrap_or(gap));
        let own = Part { start: time, newest: time, last, status: Status::Changed };
        let parts = &mut outline.parts;
        let place = parts.partition_point(|it| it.start <= time);
        let takes_own = |part: Part| part.start == time || time <= settled && self.takes(part, own);
        let session = if let Some(before) = place.checked_sub(1).filter(|it| takes_own(parts[*it]))
        {
            parts[before] = joined(parts[before], own);
            before
        } else if self.due(own) + self.lateness > watermark
            || parts.get(place).is_some_and(|later| self.takes(own, *later))
        {
            parts.insert(place, own);
            values.insert_empty(place);
            place
        } else {
            return false;
        };
        values.add_record(session);
        self.settle(outline, values, session, settled);
        let due = self.due(outline.parts[session]);
        if due <= watermark {
            outline.parts[session].status = Status::Late;
        }
        outline.wake_by(due);
        true
    }

    fn fire(
        &self,
        outline: &mut Outline,
        values: &mut dyn Values,
        time: Timestamp,
        _: Timestamp,
    ) -> Option<Firing> {
        let first = first_unfired(outline)?;
        self.settle(outline, values, first, time);
        let session = outline.parts.get_mut(first).filter(|it| self.due(**it) <= time)?;
        let is_late = std::mem::replace(&mut session.status, Status::Fired) == Status::Late;
        Some(self.firing(
            *session,
            first..first + 1,
            if is_late { Timing::Late } else { Timing::OnTime },
        ))
    }

    fn tidy(&self, outline: &mut Outline, values: &mut dyn Values, time: Timestamp) {
        outline.timer = first_unfired(outline).map(|first| self.due(outline.parts[first]));
        while let Some(&oldest) = outline.parts.front().filter(|it| it.status == Status::Fired) {
            let expiry = self.due(oldest) + self.lateness;
            if expiry > time {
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
        let parts = &outline.parts;
        let mut first = parts.partition_point(|it| it.start < from);
        loop {
            let (mut session, mut end) = (*parts.get(first)?, first + 1);
            while let Some(later) = parts.get(end).filter(|later| self.takes(session, **later)) {
                (session, end) = (joined(session, *later), end + 1);
            }
            if session.status == Status::Changed {
                let firing = self.firing(session, first..end, Timing::Early);
                return Some((firing, parts.get(end).map(|next| next.start)));
            }
            first = end;
        }
    }

    fn last_firing(&self, outline: &Outline) -> Option<Timestamp> {
        outline.parts.iter().map(|part| self.due(*part)).max()
    }

    /// A session's result is stamped a millisecond before it is due, and must not be late.
    fn passed_on(&self, watermark: Timestamp) -> Timestamp {
        let is_final = watermark == Timestamp::MAX;
        if is_final || self.domain == TimeDomain::Processing {
            watermark
        } else {
            watermark - MILLISECOND
        }
    }
}
