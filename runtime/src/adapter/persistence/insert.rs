//! Rows for a table of the application's own, which a store writes in the transaction of a commit.

use std::sync::{Arc, OnceLock};

use axiom_engine::Sender;
use axiom_schema::Id;
use axiom_schema::graph::Type;

use super::Commit;
use crate::adapter::{AdapterError, Entry, EntryKey, Fact};
use crate::{Program, Value};

/// For the items of one insert, and again for the rows that it returns, as JSON.
pub(crate) const MAX_INSERT_BYTES: usize = 256 << 10;

/// One call of an operation that has an `insertBatch` policy. Its clones share one answer.
#[derive(Clone)]
pub struct Insert {
    pub operation_id: Id,
    /// A JSON list of objects, keyed by column.
    pub rows: Arc<str>,
    pub(crate) program: Arc<Program>,
    /// Its effect, which has an entry in the commit if an event waits for the result.
    pub(crate) key: EntryKey,
    pub(crate) answer: Arc<OnceLock<Result<Value, AdapterError>>>,
}

impl std::fmt::Debug for Insert {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Insert({})", self.operation_id)
    }
}

impl Insert {
    fn result(&self, mut returned: Vec<Value>) -> Result<Value, AdapterError> {
        let invalid = |why: String| Err(AdapterError::new("INSERT_RESULT_INVALID", why));
        let declared = self.program.operation(self.operation_id).map(|it| &it.result_type);
        let Some(declared) = declared.filter(|it| matches!(it.bare(), Type::Collection { .. }))
        else {
            return Ok(Value::Null);
        };
        if self
            .program
            .insert_batch(self.operation_id)
            .is_some_and(|policy| policy.fields.is_empty())
        {
            returned.clear();
        }
        // `RETURNING` promises no order.
        returned.sort_by_cached_key(Value::canonical);
        let result = Value::from(returned);
        match self.program.accept(&result, declared, Sender::Outside) {
            Err(fit_errors) => invalid(format!(
                "the returned `rows{}` {}",
                fit_errors[0].pointer, fit_errors[0].message
            )),
            Ok(result) if result.canonical().len() > MAX_INSERT_BYTES => {
                invalid(format!("the returned rows take more than {MAX_INSERT_BYTES} bytes"))
            }
            Ok(result) => Ok(result),
        }
    }
}

impl Commit {
    /// Takes what the database made of the insert at this position: a record for each row, or an
    /// error in words that a client may read. The result enters this commit's entries. If this
    /// says `false`, the store must write nothing and answer
    /// [`Conflict`](super::CommitOutcome::Conflict).
    #[must_use]
    pub fn answer_insert(
        &mut self,
        position: usize,
        returned: Result<Vec<Value>, AdapterError>,
    ) -> bool {
        let insert = &self.inserts[position];
        let Ok(result) = insert.answer.get_or_init(|| insert.result(returned?)) else {
            return false;
        };
        if let Some((_, Some(Entry { fact: Fact::Effect(outbound), .. }))) =
            self.entries.iter_mut().find(|(key, _)| *key == insert.key)
        {
            Arc::make_mut(outbound).record.result = Some(result.clone());
        }
        true
    }
}
