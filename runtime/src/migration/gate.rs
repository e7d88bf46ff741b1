//! Whether an application may start on a store, and whether it may go on running there.

use axiom_schema::evolution::{MigrationPlan, Projection, SchemaDiff, version_of};
use axiom_schema::{Diagnostic, Id};
use serde::Serialize;

use super::error::{IN_PROGRESS, INCOMPATIBLE, MISMATCH};
use crate::Program;
use crate::adapter::schema::{
    CHECKPOINT, LOCK, Phase, STAMP, SchemaFact, Stamp, Status, projection_of,
};
use crate::adapter::{Entry, EntryKey, Fact, Stored};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum GateStatus {
    MigrationInProgress,
    SchemaIdentityRequired,
    NotApplicable,
    Fresh,
    Compatible,
    Corrupted,
    Incompatible,
    MigrationRequired,
}

/// What the gate says.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Verdict {
    pub status: GateStatus,
    /// Set if the start is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<&'static str>,
    pub message: String,
    pub required_version: u32,
    /// `None` for a store that holds nothing.
    pub persisted_version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_steps: Option<usize>,
    /// The stamp to store, once the data is known to fit.
    #[serde(skip)]
    pub new_stamp: Option<(EntryKey, Entry)>,
}

impl Verdict {
    pub fn refusal(&self) -> Option<Diagnostic> {
        Some(Diagnostic::error(self.code?, &self.message))
    }
}

/// The verdict on a start. `has_data` is whether the store holds any state, or any entry outside
/// `Table::Seal` and `Table::Schema`.
pub(crate) fn gate<'a>(
    program: &Program,
    lookup: impl Fn(&EntryKey) -> Option<&'a Fact>,
    has_data: bool,
    now_unix_ms: u64,
) -> Verdict {
    let mut status = Status::default();
    for key in [&STAMP, &LOCK, &CHECKPOINT] {
        status.set(key, lookup(key));
    }
    let required_version = version_of(program.ir().schema_version);
    let persisted_version = (has_data || status.stamp.is_some()).then(|| status.version());
    let verdict = |status, code, message: String| Verdict {
        status,
        code,
        message,
        required_version,
        persisted_version,
        path_steps: None,
        new_stamp: None,
    };
    let stamping = |verdict: Verdict| {
        let stamp = status.stamp.as_ref().unwrap_or(&Stamp::at(1)).for_program(program);
        Verdict { new_stamp: Some(stamp.into_entry()), ..verdict }
    };
    let version = status.version();

    if status.phase(now_unix_ms) != Phase::Idle {
        let message = "a migration of the store is under way, or was interrupted".into();
        return verdict(GateStatus::MigrationInProgress, Some(IN_PROGRESS), message);
    }
    if !program.ir().declares_schema() && version > 1 {
        let message = format!("the data is at schema {version}, and the graph declares no schema");
        let code = Some("SCHEMA_IDENTITY_REQUIRED");
        return verdict(GateStatus::SchemaIdentityRequired, code, message);
    }
    if !program.ir().declares_schema() {
        return verdict(GateStatus::NotApplicable, None, "the graph declares no schema".into());
    }
    if persisted_version.is_none() {
        return stamping(verdict(GateStatus::Fresh, None, "the store holds no data".into()));
    }
    if let Some(message) = other_history(&status, program) {
        return verdict(GateStatus::Corrupted, Some(MISMATCH), message);
    }
    if version != required_version {
        return match MigrationPlan::new(program.ir(), version) {
            Ok(plan) => {
                let message =
                    format!("the data is at schema {version} and the graph at {required_version}");
                let code = Some("SCHEMA_MIGRATION_REQUIRED");
                let path_steps = Some(plan.steps.len());
                Verdict { path_steps, ..verdict(GateStatus::MigrationRequired, code, message) }
            }
            Err(why) if version > required_version => {
                verdict(GateStatus::Incompatible, Some(INCOMPATIBLE), why.message)
            }
            Err(why) => {
                verdict(GateStatus::Incompatible, Some("MIGRATION_PATH_NOT_FOUND"), why.message)
            }
        };
    }
    let compatible =
        verdict(GateStatus::Compatible, None, format!("the data is at schema {version}"));
    let Some(stamp) = &status.stamp else { return stamping(compatible) };
    if stamp.fingerprint == program.ir().schema_fingerprint {
        return compatible;
    }
    let change = match &stamp.projection {
        Some(old) => first_unsafe_change(old.clone(), projection_of(program)),
        None => Some("its fingerprint differs".into()),
    };
    let Some(change) = change else { return stamping(compatible) };
    let message = format!(
        "the data and the graph are both at schema {version}, but the graph's has changed: {change}"
    );
    verdict(GateStatus::Corrupted, Some(MISMATCH), message)
}

/// Says so if the store reached a version by other steps than the graph's, as after a change of
/// branch. Their schemas can be equal while their values mean different things.
pub(super) fn other_history(status: &Status, program: &Program) -> Option<String> {
    let stamp =
        status.stamp.as_ref().filter(|it| it.version <= version_of(program.ir().schema_version));
    stamp?.history.iter().find_map(|done| {
        let mut migrations = program.ir().migrations.iter();
        let own = migrations.find(|it| it.source() == Some(done.from_schema))?;
        let own: Vec<_> = own.operations.iter().map(|op| op.id).collect();
        let listed = |ids: &[Id]| ids.iter().map(|id| id.as_str()).collect::<Vec<_>>().join(", ");
        (own != done.operation_ids).then(|| {
            format!(
                "the data came to schema {} by the steps [{}], and the graph has [{}]; use the \
                 graph that migrated it, or import an export from before that",
                done.to_schema,
                listed(&done.operation_ids),
                listed(&own),
            )
        })
    })
}

/// A change that stored data may not survive. States that no server stores do not count.
fn first_unsafe_change(mut old: Projection, mut new: Projection) -> Option<String> {
    for projection in [&mut old, &mut new] {
        projection.states.retain(|state| state.is_stored());
    }
    SchemaDiff::between(&old, &new).first_unsafe_change()
}

/// The verdict on a start on all that a store holds.
pub fn gate_of(program: &Program, stored: &Stored, now_unix_ms: u64) -> Verdict {
    let lookup = |key: &EntryKey| {
        stored.entries.iter().find(|(other, _)| other == key).map(|(_, entry)| &entry.fact)
    };
    gate(program, lookup, stored.has_data(), now_unix_ms)
}

/// Why an authority that has started may do nothing on the store, if that is so. It takes three
/// lookups, and reads the clock only if there is a lock.
pub(crate) fn barrier<'a>(
    program: &Program,
    lookup: impl Fn(&EntryKey) -> Option<&'a Fact>,
    now_unix_ms: impl FnOnce() -> u64,
) -> Option<Diagnostic> {
    let fact = |key| if let Fact::Schema(fact) = lookup(key)? { Some(&**fact) } else { None };
    let own = version_of(program.ir().schema_version);
    if let Some(SchemaFact::Stamp(Stamp { version, .. })) = fact(&STAMP)
        && *version != own
    {
        let message = format!("The data is now at schema {version}, and this server runs {own}.");
        return Some(Diagnostic::error(INCOMPATIBLE, message));
    }
    let is_locked = matches!(fact(&LOCK), Some(SchemaFact::Lock(it)) if it.is_live(now_unix_ms()));
    (is_locked || fact(&CHECKPOINT).is_some())
        .then(|| Diagnostic::error(IN_PROGRESS, "The data is being migrated."))
}
