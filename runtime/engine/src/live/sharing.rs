//! Tells which callers of a query are bound to get the same answer.

use std::fmt::Write;

use axiom_schema::graph::BinaryOperator;

use crate::BoundQuery;
use crate::error::EvaluationError;
use crate::program::{Code, Select};
use crate::run::{Mode, Run};

/// Two queries with the same text give the same answer on any tables. The text has the value of
/// each part of the clauses and read policies that does not depend on a row, unless another part
/// makes that one irrelevant. So claims count only as far as they decide what is seen.
pub(super) fn sharing_key(query: &BoundQuery, select: &Select) -> String {
    let key = format!("{} {}", query.node().id, query.first_page().size);
    query.with_run(|run| {
        let mut writer = KeyWriter { run, select, key };
        let joined = select.joins.iter().filter_map(|join| join.read_policy.as_ref());
        for predicate in select.read_policy.iter().map(|policy| &policy.code).chain(joined) {
            writer.write(predicate, Mode::ReadPolicy);
        }
        let clauses = (select.filter.iter().map(|filter| &filter.code))
            .chain(select.order.iter().map(|key| &key.code))
            .chain(select.projection.iter().flatten().map(|(_, value)| value))
            .chain(&select.group_by)
            .chain(select.aggregates.iter().filter_map(|aggregate| aggregate.key.as_ref()));
        for clause in clauses {
            writer.write(clause, Mode::Query);
        }
        writer.key
    })
}

struct KeyWriter<'a, 'r> {
    run: &'a mut Run<'r>,
    select: &'a Select,
    key: String,
}

impl KeyWriter<'_, '_> {
    /// Returns whether the code is true, if that is the same for every row.
    fn write(&mut self, code: &Code, mode: Mode) -> Option<bool> {
        let reads_row = |code: &Code| match code {
            Code::Local(slot) => *slot == 0 || self.select.joins.iter().any(|it| it.slot == *slot),
            _ => false,
        };
        if !code.has(&reads_row) {
            let value = self.run.in_mode(mode, |run| run.evaluate(code));
            // The debug form quotes texts, and tells NaN from null.
            _ = match &value {
                Ok(value) => write!(self.key, " {value:?}"),
                Err(EvaluationError::Unknown) => write!(self.key, " unknown"),
                // Nothing is known about such a value, so this query shares with no other.
                Err(_) => write!(self.key, " {:?}", self.run.inputs()),
            };
            return value.ok().map(|value| mode.is_true(&value));
        }

        let start = self.key.len();
        self.key.push('(');
        let verdicts: Vec<_> = code.operands().map(|operand| self.write(operand, mode)).collect();
        self.key.push(')');
        let deciding = match code {
            Code::Binary(BinaryOperator::And, _) => false,
            Code::Binary(BinaryOperator::Or, _) => true,
            _ => return None,
        };
        if !verdicts.contains(&Some(deciding)) {
            return None;
        }
        self.key.truncate(start);
        _ = write!(self.key, " {deciding}");
        Some(deciding)
    }
}
