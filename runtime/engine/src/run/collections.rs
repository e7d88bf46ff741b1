//! Expressions over the members of a collection.

use std::cmp::Ordering;

use axiom_schema::{Diagnostic, reserved};
use indexmap::IndexMap;
use smol_str::SmolStr;

use super::{Run, detail};
use crate::error::{EvaluationError, Outcome};
use crate::program::{Code, Each, EachKind};
use crate::value::Key;
use crate::{List, Record, Value};

pub(super) fn list_for<'v>(operator: &str, value: &'v Value) -> Outcome<&'v List> {
    value.as_list().ok_or_else(|| {
        let message =
            format!("`{operator}` needs a collection, but was given {}", value.description());
        let error = Diagnostic::error("EXPRESSION_EVALUATION_FAILED", message);
        error.with("collectionOperator", operator).with("received", detail(value)).into()
    })
}

impl Run<'_> {
    pub(super) fn each(&mut self, each: &Each) -> Outcome {
        if let Some(probe) = &each.probe
            && let Some(members) = self.candidates(each, probe)?
        {
            return self.over(each, members.iter());
        }
        let source = self.evaluate(&each.source)?;
        self.over(each, list_for(each.kind.name(), &source)?.iter())
    }

    fn over<'v>(&mut self, each: &Each, members: impl Iterator<Item = &'v Value>) -> Outcome {
        let body = &each.body;
        match each.kind {
            EachKind::Filter | EachKind::Find => {
                let mut passing = Vec::new();
                for member in members {
                    if self.apply(body, member)?.is_truthy() {
                        if each.kind == EachKind::Find {
                            return Ok(member.clone());
                        }
                        passing.push(member.clone());
                    }
                }
                Ok(if each.kind == EachKind::Find { Value::Null } else { passing.into() })
            }
            EachKind::Every | EachKind::Some => {
                let (deciding, mut is_unknown) = (each.kind == EachKind::Some, false);
                for member in members {
                    match self.with_local(member.clone(), |run| run.verdict(body))? {
                        Some(verdict) if verdict == deciding => return Ok(deciding.into()),
                        verdict => is_unknown |= verdict.is_none(),
                    }
                }
                if is_unknown { Err(EvaluationError::Unknown) } else { Ok((!deciding).into()) }
            }
            EachKind::Map => {
                let projections =
                    members.map(|member| self.apply(body, member)).collect::<Outcome<List>>()?;
                self.built(projections)
            }
            EachKind::Sort { is_descending, draws } => {
                self.sort(members.collect(), body, is_descending, draws)
            }
            EachKind::Group => self.group(members, body),
        }
    }

    fn apply(&mut self, body: &Code, member: &Value) -> Outcome {
        self.with_local(member.clone(), |run| run.evaluate(body))
    }

    pub(super) fn flatten(&mut self, source: &Code) -> Outcome {
        let mut joined = Vec::new();
        for inner in list_for("flatten", &self.evaluate(source)?)?.iter() {
            let inner = list_for("flatten", inner)?;
            self.spend(1 + inner.len() as u64)?;
            joined.extend(inner.iter().cloned());
        }
        Ok(joined.into())
    }

    fn group<'v>(&mut self, members: impl Iterator<Item = &'v Value>, by: &Code) -> Outcome {
        let mut groups = IndexMap::<Key, Vec<Value>>::new();
        for member in members {
            let key = self.apply(by, member)?;
            self.spend(key.weight())?;
            groups.entry(Key(key)).or_default().push(member.clone());
        }
        let fields = [reserved::GROUP_KEY, reserved::GROUP_ITEMS].map(SmolStr::new_static);
        let record = |(Key(key), items): (_, Vec<_>)| {
            fields.clone().into_iter().zip([key, items.into()]).collect::<Record>()
        };
        self.built(groups.into_iter().map(|group| record(group).into()).collect::<List>())
    }

    /// A key that draws is evaluated at every comparison, as the language has it; any other only
    /// once.
    fn sort(
        &mut self,
        members: Vec<&Value>,
        by: &Code,
        is_descending: bool,
        draws: bool,
    ) -> Outcome {
        let mut keys = vec![None; members.len()];
        let mut order: Vec<_> = (0..members.len()).collect();
        stable_sort(&mut order, &mut |one, other| {
            for position in [one, other] {
                if draws || keys[position].is_none() {
                    keys[position] = Some(self.apply(by, members[position])?);
                }
            }
            let [one, other] =
                [one, other].map(|position| keys[position].as_ref().unwrap_or(&Value::Null));
            self.spend(one.weight().max(other.weight()))?;
            let before = if is_descending { Ordering::Greater } else { Ordering::Less };
            Ok(one.compare(other, self.program.keys) == before)
        })?;
        Ok(order.into_iter().map(|position| members[position].clone()).collect::<List>().into())
    }
}

/// The comparison may fail, and need not be a total order, so the standard sort will not do. Below
/// 64 members the result for such an order is specified: it is that of this very binary insertion.
fn stable_sort(
    items: &mut [usize],
    is_before: &mut impl FnMut(usize, usize) -> Outcome<bool>,
) -> Outcome<()> {
    if items.len() >= 64 {
        let middle = items.len() / 2;
        stable_sort(&mut items[..middle], is_before)?;
        stable_sort(&mut items[middle..], is_before)?;
        let (lower_half, mut right) = (items[..middle].to_vec(), middle);
        for (taken, left) in lower_half.into_iter().enumerate() {
            while right < items.len() && is_before(items[right], left)? {
                items[taken + right - middle] = items[right];
                right += 1;
            }
            items[taken + right - middle] = left;
        }
    } else if items.len() >= 2 {
        let is_falling = is_before(items[1], items[0])?;
        let mut run = 2;
        while run < items.len() && is_before(items[run], items[run - 1])? == is_falling {
            run += 1;
        }
        if is_falling {
            items[..run].reverse();
        }
        for next in run..items.len() {
            let (mut low, mut high) = (0, next);
            while low < high {
                let middle = (low + high) / 2;
                if is_before(items[next], items[middle])? {
                    high = middle
                } else {
                    low = middle + 1
                }
            }
            items[low..=next].rotate_right(1);
        }
    }
    Ok(())
}
