//! Searches that look only at the members with a key.
//!
//! The store keeps up an index over a field of a state's rows as they change. A *lookup* serves any
//! other list that depends on state alone, and any key that can be computed from a member. It is
//! built whole, and dropped when anything that it read changes.

use std::sync::Arc;

use axiom_schema::graph::Function;
use smallvec::SmallVec;

use super::{Mode, Run};
use crate::Value;
use crate::error::{Outcome, within_limits};
use crate::program::{Code, Each, Probe, Via};
use crate::store::{Keyed, Lookup, Source, Subject};

/// Building a lookup costs about as much as this many searches, so the first few after a change are
/// made in full.
const SEARCHES_BEFORE_BUILDING: u8 = 3;

type Candidates = SmallVec<[Value; 4]>;

/// Where the members with a key are found.
enum Finder {
    Index(usize),
    Lookup(Arc<Keyed>),
}

fn operand_at<'c>(code: &'c Code, path: &[usize]) -> Option<&'c Code> {
    path.iter().try_fold(code, |code, &operand| code.operands().nth(operand))
}

impl Run<'_> {
    /// The only members that can matter to a search. `None` if it must be made in full, perhaps to
    /// fail as it should.
    pub(super) fn candidates(&mut self, each: &Each, probe: &Probe) -> Outcome<Option<Candidates>> {
        let Some(Code::Binary(_, sides)) = operand_at(&each.body, &probe.comparison_path) else {
            return Ok(None);
        };
        let (key, member_key) = (&sides[probe.key_side], &sides[1 - probe.key_side]);
        let Some(finder) = self.finder(probe.via, &each.source, Some(member_key))? else {
            return Ok(None);
        };
        let Ok(key) = within_limits(self.with_local(Value::Null, |run| run.evaluate(key)))? else {
            return Ok(None);
        };
        self.members_with(&finder, &key, usize::MAX).map(Some)
    }

    pub(super) fn contains(&mut self, via: Via, arguments: &[Code; 2]) -> Outcome {
        let Some(finder) = self.finder(via, &arguments[0], None)? else {
            return self.call(Function::Contains, arguments);
        };
        let sought = self.evaluate(&arguments[1])?;
        // A list may hold one value many times, and the first with its fingerprint nearly always is
        // that value.
        for limit in [1, usize::MAX] {
            let members = self.members_with(&finder, &sought, limit)?;
            if members.is_empty() || members.iter().any(|member| sought.equals(member)) {
                return Ok((!members.is_empty()).into());
            }
        }
        Ok(false.into())
    }

    /// Without a `member_key`, each member is its own key.
    fn finder(
        &mut self,
        via: Via,
        source: &Code,
        member_key: Option<&Code>,
    ) -> Outcome<Option<Finder>> {
        let lookup = match via {
            Via::Index(index) => {
                let state = self.program.shortcuts.indexes[index].0;
                return Ok(self.store.states[state]
                    .rows
                    .whole
                    .is_none()
                    .then_some(Finder::Index(index)));
            }
            Via::Lookup(lookup) => lookup,
        };
        let subject = Subject::Lookup(lookup as u32);
        match self.store.lookups[lookup].clone() {
            Lookup::Searched(times) if times < SEARCHES_BEFORE_BUILDING => {
                self.store.lookups[lookup] = Lookup::Searched(times + 1);
                // The count starts anew when the list changes, or one search after each change
                // would build every time.
                self.on_behalf_of(Some(subject), |run| run.depend_on_states_in(source));
                Ok(None)
            }
            Lookup::Searched(_) => {
                self.depend_on(Source::Lookup(lookup as u32));
                self.store.watches.forget(subject);
                let keyed = within_limits(
                    self.on_behalf_of(Some(subject), |run| run.keyed(source, member_key)),
                )?;
                let keyed = keyed.ok().flatten().map(Arc::new);
                self.store.lookups[lookup] = keyed.clone().map_or(Lookup::Unusable, Lookup::Built);
                Ok(keyed.map(Finder::Lookup))
            }
            Lookup::Built(keyed) => {
                self.depend_on(Source::Lookup(lookup as u32));
                Ok(Some(Finder::Lookup(keyed)))
            }
            Lookup::Unusable => Ok(None),
        }
    }

    fn depend_on_states_in(&mut self, code: &Code) {
        if let Code::Stored(state) | Code::Derived(state) = code {
            self.depend_on(Source::State(*state as u32));
        }
        for operand in code.operands() {
            self.depend_on_states_in(operand);
        }
    }

    fn keyed(&mut self, source: &Code, member_key: Option<&Code>) -> Outcome<Option<Keyed>> {
        // What a rule would find unknown must not be remembered as an error for everyone.
        self.in_mode(Mode::Ordinary, |run| {
            let Value::List(list) = run.evaluate(source)? else { return Ok(None) };
            let mut members = Vec::with_capacity(list.len());
            for member in list.iter() {
                let key = match member_key {
                    Some(code) => run.with_local(member.clone(), |run| run.evaluate(code))?,
                    None => member.clone(),
                };
                run.spend(key.weight())?;
                members.push((key.fingerprint(), member.clone()));
            }
            members.sort_by_key(|(fingerprint, _)| *fingerprint);
            Ok(Some(Keyed(members)))
        })
    }

    /// In order, the first `limit` members whose key has the fingerprint of this one.
    fn members_with(&mut self, finder: &Finder, key: &Value, limit: usize) -> Outcome<Candidates> {
        let fingerprint = key.fingerprint();
        let members: Candidates = match finder {
            Finder::Index(index) => {
                self.depend_on(Source::Key(*index as u32, fingerprint));
                self.depend_on(Source::Shape(*index as u32));
                let table =
                    self.store.states[self.program.shortcuts.indexes[*index].0].rows.table.clone();
                let rows = self.store.look_up(*index, fingerprint).take(limit);
                rows.filter_map(|row| table.rows().get(&row).cloned()).collect()
            }
            Finder::Lookup(keyed) => {
                let rest = &keyed.0[keyed.0.partition_point(|(other, _)| *other < fingerprint)..];
                let matching =
                    rest.iter().take_while(|(other, _)| *other == fingerprint).take(limit);
                matching.map(|(_, member)| member.clone()).collect()
            }
        };
        self.spend(key.weight() + members.len() as u64)?;
        Ok(members)
    }
}
