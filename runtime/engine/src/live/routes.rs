//! Finds the watches that a changed row may concern, without a look at the others.

use std::collections::BTreeSet;

use axiom_schema::FieldId;
use indexmap::IndexSet;

use super::WatchId;
use crate::Record;
use crate::tables::Partition;

/// How a watch reads a table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Source,
    /// Through the join at this position.
    Joined(usize),
}

/// The rows of one table that have certain values in certain fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Route {
    /// A position in `Routes::shapes`.
    shape: usize,
    partition: Partition,
}

#[derive(Default)]
pub(super) struct Routes {
    /// Each table and list of fields by which any watch has ever followed rows. The program's
    /// conditions allow only a few.
    shapes: IndexSet<(usize, Vec<FieldId>)>,
    followers: BTreeSet<(Route, WatchId, Role)>,
}

impl Routes {
    pub(super) fn route(
        &mut self,
        table: usize,
        fields: Vec<FieldId>,
        partition: Partition,
    ) -> Route {
        Route { shape: self.shapes.insert_full((table, fields)).0, partition }
    }

    pub(super) fn follow(&mut self, id: WatchId, routes: &[(Route, Role)]) {
        self.followers.extend(routes.iter().map(|&(route, role)| (route, id, role)));
    }

    pub(super) fn leave(&mut self, id: WatchId, routes: &[(Route, Role)]) {
        for &(route, role) in routes {
            self.followers.remove(&(route, id, role));
        }
    }

    /// The routes that a row of this table is on.
    pub(super) fn of_row(&self, table: usize, row: &Record) -> impl Iterator<Item = Route> {
        let shapes = self.shapes.iter().enumerate().filter(move |(_, shape)| shape.0 == table);
        shapes
            .map(|(shape, (_, fields))| Route { shape, partition: Partition::of_row(row, fields) })
    }

    pub(super) fn followers(&self, route: Route) -> impl Iterator<Item = (WatchId, Role)> {
        let followers = self.followers.range((route, WatchId(0), Role::Source)..);
        followers.take_while(move |it| it.0 == route).map(|&(_, id, role)| (id, role))
    }
}
