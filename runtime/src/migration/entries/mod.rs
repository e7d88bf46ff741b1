//! What a migration makes of the bookkeeping: effects, dead letters, delivery keys, sessions,
//! timers and the marks of sweeps. Receipts stay as they are.

mod instances;

use std::sync::Arc;

use axiom_engine::migrate::{RewriteError, Rewriter, Trace};
use axiom_schema::{Id, json};
use smol_str::{SmolStr, format_smolstr};

use super::error::MigrationError;

use super::report::Report;
use crate::adapter::{
    DeadLetter, EffectRecord, Entry, EntryKey, Fact, Message, Outbound, Progress, Table,
    Undelivered,
};
use crate::{Program, Value};
use instances::Definitions;

pub(super) type EntryWrites = Vec<(EntryKey, Option<Entry>)>;

pub(super) struct EntryPass<'a> {
    pub program: &'a Program,
    pub rewriter: &'a Rewriter,
    pub trace: &'a mut Trace,
    pub report: &'a mut Report,
}

impl EntryPass<'_> {
    /// Rewrites the entries where they lie, and gives the writes that do the same to the store.
    pub(super) fn run(
        &mut self,
        entries: &mut [(EntryKey, Entry)],
    ) -> Result<EntryWrites, MigrationError> {
        let definitions = Definitions::of(entries, self.program, self.rewriter);
        let (mut deletions, mut writes) = (Vec::new(), Vec::new());
        for (key, entry) in entries {
            let (new_key, new_fact) = match &entry.fact {
                Fact::Effect(outbound) => self.outbound(key, outbound)?,
                Fact::DeadLetter(letter) => self.letter(key, letter),
                Fact::Dispatch(Progress::Partial(passed)) => {
                    let renamed = Some(self.ids(passed)).filter(|renamed| renamed != passed);
                    (self.key(key), renamed.map(|it| Fact::Dispatch(Progress::Partial(it))))
                }
                Fact::Instance(stored) => (key.clone(), self.instance(key, stored, &definitions)?),
                Fact::History(history) => (key.clone(), self.history(history)),
                Fact::Definition(_) => definitions.entry(key),
                _ => (self.key(key), None),
            };
            if new_key == *key && new_fact.is_none() {
                continue;
            }
            if new_key != *key {
                deletions.push((std::mem::replace(key, new_key), None));
            }
            if let Some(fact) = new_fact {
                entry.fact = fact;
            }
            writes.push((key.clone(), Some(entry.clone())));
        }
        // One entry may take the key that another gives up.
        deletions.append(&mut writes);
        Ok(deletions)
    }

    fn ids(&self, ids: &[Id]) -> Vec<Id> {
        ids.iter().map(|id| self.rewriter.renamed(*id)).collect()
    }

    fn key(&self, key: &EntryKey) -> EntryKey {
        let renamed = |text: &str| -> SmolStr {
            Id::existing(text).map_or(text, |id| self.rewriter.renamed(id).as_str()).into()
        };
        let mut new = key.clone();
        match (key.table, key.scope.split_once(':')) {
            (Table::Deliveries | Table::Swept, _) => new.scope = renamed(&key.scope),
            (Table::Timers, _) => new.key = renamed(&key.key),
            (Table::Sources, Some((kind, id))) => {
                new.scope = format_smolstr!("{kind}:{}", renamed(id))
            }
            _ => {}
        }
        new
    }

    fn outbound(
        &mut self,
        key: &EntryKey,
        old: &Outbound,
    ) -> Result<(EntryKey, Option<Fact>), MigrationError> {
        let failed =
            |why| MigrationError::within(format_args!("the effect {}", old.record.id), &why);
        let (record, fired) = (self.effect(&old.record).map_err(failed)?, self.ids(&old.fired));
        if record == old.record && fired == old.fired {
            return Ok((key.clone(), None));
        }
        let was_attempted = (record.attempts > 0 || old.is_retried) && record.awaits_integration();
        self.report.attempted_effects +=
            usize::from(was_attempted && record.arguments != old.record.arguments);
        Ok((record.key(), Some(Fact::Effect(Arc::new(Outbound { record, fired, ..old.clone() })))))
    }

    fn effect(&mut self, old: &EffectRecord) -> Result<EffectRecord, RewriteError> {
        let (rewriter, mut new) = (self.rewriter, old.clone());
        let storage_id = new.storage.as_mut().map(|target| &mut target.storage_id);
        let optional = [new.succeeded_event_id.as_mut(), new.failed_event_id.as_mut(), storage_id];
        let ids = [&mut new.action_id, &mut new.operation_id].into_iter();
        for id in ids.chain(optional.into_iter().flatten()) {
            *id = rewriter.renamed(*id);
        }
        let operation = self.program.operation(new.operation_id);
        let declared =
            |id| operation?.parameters.iter().find(|it| it.id == id)?.value_type.as_ref();
        if let Some(arguments) = rewriter.arguments(&old.arguments, declared, self.trace)? {
            new.arguments = arguments;
        }
        if let Some(result) = &old.result {
            let (holder, declared) = (Some(old.operation_id), operation.map(|it| &it.result_type));
            new.result = rewriter.value(result, holder, declared, self.trace)?.or(new.result);
        }
        Ok(new)
    }

    /// A letter may hold anything, which is often why it is one. So an operation that fails on it
    /// fails no migration.
    fn letter(&mut self, key: &EntryKey, old: &DeadLetter) -> (EntryKey, Option<Fact>) {
        let (mut key, mut is_unmigrated) = (key.clone(), false);
        let subject = match &old.subject {
            Undelivered::Effect(record) => {
                let new = self.effect(record);
                is_unmigrated = new.is_err();
                Undelivered::Effect(new.unwrap_or_else(|_| record.clone()))
            }
            Undelivered::Message(message) => {
                let mark = message.mark.as_ref().map(|(mark, window)| (self.key(mark), *window));
                // A repeat of the message finds its letter through the mark.
                if let (Some((old, _)), Some((new, _))) = (&message.mark, &mark)
                    && key == DeadLetter::key_of_mark(old)
                {
                    key = DeadLetter::key_of_mark(new);
                }
                let text = self.payload(message).inspect_err(|_| is_unmigrated = true);
                Undelivered::Message(Message {
                    subscription_id: message.subscription_id.map(|id| self.rewriter.renamed(id)),
                    event_id: self.rewriter.renamed(message.event_id),
                    text: text.ok().flatten().unwrap_or_else(|| message.text.clone()),
                    mark,
                    passed: self.ids(&message.passed),
                    depth: message.depth,
                })
            }
        };
        self.report.unmigrated_dead_letters += usize::from(is_unmigrated);
        let new = (subject != old.subject).then(|| DeadLetter {
            is_retry_asked: old.is_retry_asked,
            ..DeadLetter::new(old.failed_unix_ms, old.cause.clone(), subject)
        });
        (key, new.map(|letter| Fact::DeadLetter(Arc::new(letter))))
    }

    fn payload(&mut self, message: &Message) -> Result<Option<String>, RewriteError> {
        let Ok(payload) = json::parse::<Value>(&message.text) else { return Ok(None) };
        let event_id = self.rewriter.renamed(message.event_id);
        let event = self.program.ir().events.iter().find(|event| event.id == event_id);
        let declared = event.map(|event| &event.payload_type);
        let new = self.rewriter.value(&payload, Some(message.event_id), declared, self.trace)?;
        Ok(new.and_then(|payload| serde_json::to_string(&payload).ok()))
    }
}
