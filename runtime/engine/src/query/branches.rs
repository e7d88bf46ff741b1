//! What the rows of one run must look like, now that its caller and its arguments are known.

use axiom_schema::FieldId;
use axiom_schema::graph::BinaryOperator;

use crate::Value;
use crate::error::{EvaluationError, Outcome};
use crate::narrowing::Narrowing;
use crate::program::{Code, Select};
use crate::run::{Mode, Run};

/// Each branch is a search of an index. A condition with more is narrowed less.
const MAX_BRANCHES: usize = 1024;

/// One way for a row to pass the read policy and the filter.
#[derive(Clone, Default)]
pub(crate) struct Branch {
    /// The fields whose values are known. Those that the read policy demands come first.
    pub pinned: Vec<(FieldId, Value)>,
    pub pinned_by_policy: usize,
    pub bounds: Vec<(FieldId, BinaryOperator, Value)>,
}

impl Branch {
    pub(crate) fn value_of(&self, field: FieldId) -> Option<&Value> {
        self.pinned.iter().find(|(pinned, _)| *pinned == field).map(|(_, value)| value)
    }

    fn takes_all(&self) -> bool {
        self.pinned.is_empty() && self.bounds.is_empty()
    }

    /// `None` if the two demand different values of one field.
    fn and(&self, other: &Self) -> Option<Self> {
        let mut both = self.clone();
        for (field, value) in &other.pinned {
            match self.value_of(*field) {
                Some(own) if own.is_same(value) => {}
                Some(_) => return None,
                None => both.pinned.push((*field, value.clone())),
            }
        }
        both.bounds.extend(other.bounds.iter().cloned());
        Some(both)
    }
}

/// Every row of the answer is in one of these.
pub(crate) fn branches_of(run: &mut Run, select: &Select) -> Outcome<Vec<Branch>> {
    let mut branches = match &select.read_policy {
        Some(policy) => run.in_mode(Mode::ReadPolicy, |run| expand(run, &policy.narrowing))?,
        None => all_rows(),
    };
    for branch in &mut branches {
        branch.pinned_by_policy = branch.pinned.len();
    }
    if let Some(filter) = &select.filter {
        let of_filter = expand(run, &filter.narrowing)?;
        branches = both(run, branches, &of_filter)?;
    }
    Ok(branches)
}

fn all_rows() -> Vec<Branch> {
    vec![Branch::default()]
}

fn expand(run: &mut Run, narrowing: &Narrowing<Code>) -> Outcome<Vec<Branch>> {
    let pin =
        |field: &FieldId, value| Branch { pinned: vec![(*field, value)], ..Branch::default() };
    Ok(match narrowing {
        Narrowing::Opaque => all_rows(),
        Narrowing::Fixed(condition) if run.holds(condition)? => all_rows(),
        Narrowing::Fixed(_) | Narrowing::Never => Vec::new(),
        Narrowing::Equal(field, value) => {
            Vec::from_iter(known(run, value)?.map(|it| pin(field, it)))
        }
        Narrowing::Compared(field, operator, value) => {
            let bound = |it| Branch { bounds: vec![(*field, *operator, it)], ..Branch::default() };
            Vec::from_iter(known(run, value)?.map(bound))
        }
        Narrowing::Among(field, values) => match known(run, values)? {
            None => Vec::new(),
            Some(Value::List(values)) if values.len() <= MAX_BRANCHES => {
                values.iter().map(|value| pin(field, value.clone())).collect()
            }
            // A text contains many texts, and no index finds those.
            Some(_) => all_rows(),
        },
        Narrowing::Both(parts) => {
            let (first, second) = (expand(run, &parts[0])?, expand(run, &parts[1])?);
            both(run, first, &second)?
        }
        Narrowing::Either(parts) => {
            let mut either = expand(run, &parts[0])?;
            either.extend(expand(run, &parts[1])?);
            if either.len() > MAX_BRANCHES || either.iter().any(Branch::takes_all) {
                all_rows()
            } else {
                either
            }
        }
        Narrowing::Choice(condition, parts) => {
            let chosen = if run.holds(condition)? { 0 } else { 1 };
            expand(run, &parts[chosen])?
        }
    })
}

/// If there would be too many, the first alone narrows the rows, as it may be the read policy.
fn both(run: &mut Run, first: Vec<Branch>, second: &[Branch]) -> Outcome<Vec<Branch>> {
    if first.len() * second.len() > MAX_BRANCHES {
        return Ok(first);
    }
    let mut pairs = Vec::new();
    for one in &first {
        for other in second {
            run.spend(1 + (one.pinned.len() + one.bounds.len()) as u64)?;
            pairs.extend(one.and(other));
        }
    }
    Ok(pairs)
}

/// `None` for null and for a claim that the caller lacks, with which no comparison is true.
fn known(run: &mut Run, code: &Code) -> Outcome<Option<Value>> {
    match run.evaluate(code) {
        Ok(Value::Null) | Err(EvaluationError::Unknown) => Ok(None),
        other => other.map(Some),
    }
}
