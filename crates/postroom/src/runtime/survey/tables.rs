//! Which sources feed the two sides of a table join, and whether they may go idle.

use std::collections::{BTreeMap, BTreeSet};

use super::{Graph, Place, Role};
use crate::runtime::{StagePlan, UsageError};

impl Graph<'_> {
    pub(super) fn find_tables(
        &self,
        copied: usize,
        roles: &mut BTreeMap<Place, Role>,
    ) -> Result<(), UsageError> {
        let joins = self.places().filter(|it| self.plan(*it).joins_table);
        // The tasks of a parallel join mostly have the same origins.
        let joins = BTreeSet::from_iter(joins.map(|it| (self.origins_of(it), it.stage >= copied)));
        for (origins, follows_copies) in joins {
            let mut connections = Vec::new();
            for &origin in &origins {
                connections.extend(self.sides(origin)?.map(|sides| (origin, sides)));
            }
            let are_alike = connections.len() == origins.len()
                && connections.is_sorted_by(|(_, [one, _]), (_, [other, _])| one == other);
            for (connection, [records, updates]) in connections {
                let tables = &updates - &records;
                if let Some(name) = self.endless(&tables, |it| it.idles_by_default) {
                    return Err(UsageError::QuietTable(name));
                }
                tables.into_iter().for_each(|it| roles.entry(it).or_default().is_table = true);

                // To follow a share of the records would stop time whenever that share is quiet.
                if are_alike && !(follows_copies && connection.stage < copied) {
                    roles.entry(connection).or_default().follows_left = true;
                } else if let Some(name) = self.endless(&records, |it| it.times_out) {
                    return Err(UsageError::DividedSides(name));
                }
            }
        }
        Ok(())
    }

    /// The last stages before a join that merge or change its records.
    fn origins_of(&self, join: Place) -> BTreeSet<Place> {
        let is_origin = |it: &Place| {
            let plan = self.plan(*it);
            plan.stateful || plan.converts || plan.inputs.len() > 1
        };
        let (mut next, mut found) = (vec![join], BTreeSet::new());
        while let Some(place) = next.pop() {
            let inputs = self.inputs(place).map(|it| it.0);
            next.extend(inputs.filter(|it| found.insert(*it) && !is_origin(it)));
        }
        found.retain(is_origin);
        found
    }

    /// The heads of the records and of the updates, which only a `connect` tells apart.
    fn sides(&self, origin: Place) -> Result<Option<[BTreeSet<Place>; 2]>, UsageError> {
        let plan = self.plan(origin);
        if plan.connects {
            let side = |index: usize| Place { stage: plan.inputs[index], ..origin };
            return Ok(Some([0, 1].map(|index| self.heads([side(index)], true))));
        }
        let heads = self.heads([origin], true);
        let names = BTreeSet::from_iter(heads.iter().map(|it| &self.plan(*it).name));
        match self.endless(&heads, |it| it.idles_by_default) {
            Some(name) if names.len() > 1 => Err(UsageError::UnknownSides(name)),
            _ => Ok(None),
        }
    }

    /// The name of a head that has no end, and of which `is_so` holds.
    fn endless(&self, heads: &BTreeSet<Place>, is_so: fn(&StagePlan) -> bool) -> Option<String> {
        let mut plans = heads.iter().map(|it| self.plan(*it));
        plans.find(|it| is_so(it) && !it.has_end).map(|it| it.name.clone())
    }
}
