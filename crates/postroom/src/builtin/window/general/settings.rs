//! All that a program has said about its windows, and the checks of that.

use std::sync::Arc;
use std::time::Duration;

use super::aligned::Aligned;
use super::cuts::Cuts;
use super::outline::Rule;
use super::planner::Planner;
use super::sessions::Sessions;
use crate::builtin::window::calendar::Calendar;
use crate::builtin::window::grid::Grid;
use crate::builtin::window::identity::Identity;
use crate::builtin::window::kinds::{Kind, Tumbling, Windows};
use crate::builtin::window::spec::{WindowSpec, lateness_in, positive};
use crate::builtin::window::variable::VariableSession;
use crate::state::TimeDomain;

/// It bounds the work that one wild watermark can cause.
const MOST_EMPTIES: u32 = 1_000_000;

/// Calendar windows, variable sessions, or any windows of time with `EARLY` or `EMPTY` results, as a
/// [`WindowedStream`](crate::WindowedStream) holds them. `G` finds a record's gap.
#[derive(derive_more::Debug)]
#[debug("{:?}", self.settings)]
pub struct GeneralWindows<G = (), const EARLY: bool = false, const EMPTY: bool = false> {
    pub(in crate::builtin::window) gap_of: G,
    pub(in crate::builtin::window) settings: Settings,
}

#[derive(Debug)]
pub(in crate::builtin::window) struct Settings {
    shape: Shape,
    early_interval: Option<Duration>,
    most_empties: Option<u32>,
}

#[derive(Debug)]
enum Shape {
    Grid(Windows),
    Calendar(Calendar),
    Sessions(VariableSession),
}

impl<G, const EARLY: bool, const EMPTY: bool> GeneralWindows<G, EARLY, EMPTY> {
    fn new(gap_of: G, shape: Shape) -> Self {
        Self { gap_of, settings: Settings { shape, early_interval: None, most_empties: None } }
    }

    pub(crate) fn early_results(self, interval: Duration) -> GeneralWindows<G, true, EMPTY> {
        let settings = Settings { early_interval: Some(interval), ..self.settings };
        GeneralWindows { gap_of: self.gap_of, settings }
    }

    pub(crate) fn with_empty_windows(self, most: u32) -> GeneralWindows<G, EARLY, true> {
        let settings = Settings { most_empties: Some(most), ..self.settings };
        GeneralWindows { gap_of: self.gap_of, settings }
    }
}

impl From<Windows> for GeneralWindows {
    fn from(windows: Windows) -> Self {
        let Windows { kind: Kind::Session, size, domain, .. } = windows else {
            return Self::new((), Shape::Grid(windows));
        };
        VariableSession { gap_of: (), gap: Some(size), longest: None, domain }.into()
    }
}

impl From<Calendar> for GeneralWindows {
    fn from(calendar: Calendar) -> Self {
        Self::new((), Shape::Calendar(calendar))
    }
}

impl<G> From<VariableSession<G>> for GeneralWindows<G> {
    fn from(VariableSession { gap_of, gap, longest, domain }: VariableSession<G>) -> Self {
        Self::new(gap_of, Shape::Sessions(VariableSession { gap_of: (), gap, longest, domain }))
    }
}

impl Settings {
    pub(in crate::builtin::window) fn domain(&self) -> TimeDomain {
        match &self.shape {
            Shape::Grid(windows) => windows.domain,
            Shape::Calendar(calendar) => calendar.domain,
            Shape::Sessions(sessions) => sessions.domain,
        }
    }

    /// If the settings are refused, the planner is only a stand-in for an operator that will never run.
    pub(in crate::builtin::window) fn planner(
        &self,
        lateness: Duration,
    ) -> (Planner, Result<(), &'static str>) {
        match self.check(lateness) {
            Ok(planner) => (planner, Ok(())),
            Err(mistake) => {
                let unused =
                    GeneralWindows::from(Windows::from(Tumbling::of(Duration::from_secs(1))));
                (unused.settings.planner(Duration::ZERO).0, Err(mistake))
            }
        }
    }

    fn check(&self, lateness: Duration) -> Result<Planner, &'static str> {
        let (domain, early_interval) = (self.domain(), self.early_interval);
        let lateness = Duration::from_millis(lateness_in(domain, lateness)?.unsigned_abs());
        if early_interval.is_some_and(|interval| positive(interval).is_none()) {
            return Err(
                "the interval of early results must be a whole number of milliseconds, from 1 to 2^63 - 1",
            );
        }
        if self.most_empties > Some(MOST_EMPTIES) {
            return Err("a key may give at most a million empty windows in a row; ask for fewer");
        }
        let (rule, identity) = self.rule(lateness)?;
        Ok(Planner { rule, identity, domain, allows_lateness: !lateness.is_zero(), early_interval })
    }

    fn rule(&self, lateness: Duration) -> Result<(Arc<dyn Rule>, Identity), &'static str> {
        let processing_time = self.domain() == TimeDomain::Processing;
        let aligned = |cuts| {
            Arc::new(Aligned { cuts, lateness, most_empties: self.most_empties.unwrap_or(0) })
        };
        match &self.shape {
            Shape::Grid(windows) => {
                let spec @ WindowSpec { size, layout, .. } = WindowSpec::new(*windows, lateness)?;
                Ok((aligned(Cuts::Grid(Grid::new(&spec))), Identity::Grid { size, layout }))
            }
            Shape::Calendar(calendar) => {
                let (period, zone) = (calendar.period, calendar.zone_name().to_owned());
                let identity = Identity::Calendar { period, zone, processing_time };
                Ok((aligned(Cuts::Calendar(calendar.clone())), identity))
            }
            Shape::Sessions(_) if self.most_empties.is_some() => {
                Err("no session is empty; leave out `with_empty_windows`")
            }
            &Shape::Sessions(VariableSession { gap, longest, domain, .. }) => {
                let mistake = "a session's gap and longest length must be whole numbers of milliseconds, \
                    from 1 to 2^63 - 1";
                let millis = |it: Option<_>| it.map(|it| positive(it).ok_or(mistake)).transpose();
                let identity = Identity::Sessions {
                    gap: millis(gap)?,
                    longest: millis(longest)?,
                    processing_time,
                };
                Ok((Arc::new(Sessions { gap, longest, lateness, domain }), identity))
            }
        }
    }
}
