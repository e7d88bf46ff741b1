//! The findings about the policies, one declaration at a time. Like a node, each reads the rest
//! through a [`Reader`].

mod calls;
mod inserts;
mod routes;
mod secrecy;
mod spelling;

use std::sync::LazyLock;

use axiom_schema::graph::{NodeKind, OperationMode, Parameter, Type};
use axiom_schema::json::pointer_step;
use axiom_schema::shape::{Shape, ShapeError, ShapeErrorKind};
use axiom_schema::transport::Setting;
use axiom_schema::{FieldId, Id};
use axiom_syntax::graph::{
    Declaration, DeclarationId, PoliciesFile, PolicyKey, StoredNode, Style, TransportPolicy,
};
use serde_json::{Value, json};

use crate::checker::{Check, listed};
use crate::db::Reader;
use crate::lint;
use crate::rule::{self, RawFinding, RawFindings, Wanted};
use crate::signature::Signature;

/// The rules for expressions need a node to be asked about. This one stands in for a declaration:
/// it runs on the server, and declares no names.
static STAND_IN: LazyLock<StoredNode> = LazyLock::new(|| {
    let member = Style::OneLine.member(Id::new(""), &json!({"kind": "storage"}), 0);
    StoredNode::new(member).expect("this is JSON")
});

/// The findings that belong to no declaration.
pub(crate) fn policy_file(file: &PoliciesFile) -> Vec<RawFinding> {
    let (root, mut findings) = (&Id::new(""), RawFindings::default());
    if let Some(unreadable) = &file.unreadable {
        let rule =
            if unreadable.cause.is_some() { &rule::INVALID_JSON } else { &rule::INVALID_SHAPE };
        findings.report(rule, root, &unreadable.finding.message);
    }
    findings.report_shape(root, &file.shape_errors);
    let known = PolicyKey::ALL.iter().map(|key| key.as_str()).chain(["$schema"]);
    unknown_keys(&mut findings, root, file.other_members.keys(), known);
    findings.locate(root, String::new)
}

/// All findings about one declaration. Their pointers start at it, so that moving it changes none
/// of them.
pub(crate) fn policy(
    read: &Reader,
    id: DeclarationId,
    declaration: &Declaration,
) -> Vec<RawFinding> {
    let cx = Check { text: &declaration.text, ..Check::new(read, &STAND_IN) };
    let mut findings = match &declaration.policy {
        TransportPolicy::Outbound(it) => cx.declaration(id, declaration, it, Check::outbound),
        TransportPolicy::ServerCache(it) => {
            cx.declaration(id, declaration, it, Check::server_cache)
        }
        TransportPolicy::BatchPolicy(it) => {
            cx.declaration(id, declaration, it, Check::batch_policy)
        }
        TransportPolicy::InsertBatch(it) => {
            cx.declaration(id, declaration, it, Check::insert_batch)
        }
        TransportPolicy::Multipart(it) => cx.declaration(id, declaration, it, Check::multipart),
        TransportPolicy::StreamPolicy(it) => {
            cx.declaration(id, declaration, it, Check::stream_policy)
        }
        TransportPolicy::ServerTelemetry(it) => cx.declaration(id, declaration, it, |_, _| {}),
    };
    lint::drop_repeats(&mut findings);
    for raw in &mut findings {
        raw.policy = Some((id.key, id.target));
    }
    findings
}

/// A misspelt key would leave a protection out, so policies take none that they do not know.
fn unknown_keys<'w, 'k>(
    findings: &mut RawFindings,
    object: &impl Shape,
    written: impl Iterator<Item = &'w String>,
    known: impl Iterator<Item = &'k str> + Clone,
) {
    for key in written.filter(|key| known.clone().all(|known| known != *key)) {
        findings
            .report(
                &rule::UNKNOWN_POLICY_KEY,
                object,
                format!("the key `{key}` means nothing here"),
            )
            .below(&pointer_step(key))
            .help(format!("Remove it. The keys are {}.", listed(known.clone())))
            .suggest(key, known.clone());
    }
}

fn keys(object: &Value) -> impl Iterator<Item = &String> + Clone {
    object.as_object().into_iter().flat_map(|object| object.keys())
}

/// The keys that a declaration may have.
fn keys_of(key: PolicyKey) -> impl Iterator<Item = &'static str> + Clone {
    static SCHEMA: LazyLock<Value> = LazyLock::new(axiom_schema::policies_schema);
    keys(&SCHEMA["$defs"][format!("{key:?}")]["properties"]).map(String::as_str)
}

impl<'a> Check<'a> {
    fn declaration<T: Shape>(
        mut self,
        id: DeclarationId,
        declaration: &Declaration,
        typed: &T,
        check: impl FnOnce(&mut Self, &T),
    ) -> Vec<RawFinding> {
        let json = declaration.to_value();
        self.findings.report_shape(typed, &declaration.shape_errors);
        unknown_keys(&mut self.findings, typed, keys(&json), keys_of(id.key));
        // The placeholders in a malformed declaration would only raise false findings.
        if !declaration.has_error(ShapeErrorKind::Malformed) {
            if id.repeat > 0 {
                let raw = self.report(
                    &rule::DUPLICATE_POLICY,
                    typed,
                    format!("{id} is declared already"),
                );
                raw.below(&id.key.target_key().map(pointer_step).unwrap_or_default());
            }
            let in_rule = |error: &&ShapeError| error.pointer.starts_with("/authorization/");
            let shape_errors: Vec<_> =
                declaration.shape_errors.iter().filter(in_rule).cloned().collect();
            lint::spelling(&mut self.findings, typed, &shape_errors);
            if let TransportPolicy::InsertBatch(insert) = &declaration.policy {
                for (column, value) in insert.values.iter() {
                    let written = keys(&json["values"][column.as_str()]);
                    unknown_keys(&mut self.findings, value, written, ["kind", "field"].into_iter());
                }
            }
            for setting in declaration.policy.settings() {
                self.setting(setting);
            }
            check(&mut self, typed);
        }
        self.findings.locate(typed, String::new)
    }

    fn setting(&mut self, setting @ Setting { key, bound, .. }: Setting) {
        if let Some(number) = setting.written.filter(|_| !setting.is_in_bounds()) {
            let message = format!(
                "`{key}` is a whole number from {} to {}, not {number}",
                bound.least, bound.most
            );
            self.report(&rule::POLICY_OUT_OF_BOUNDS, number, message)
                .details(json!({"least": bound.least, "most": bound.most}))
                .help(format!("Keep within the bounds, or leave it out for {}.", bound.default));
        }
    }

    /// The parameters and the result type of the integration operation. Reports another kind of
    /// node, or another mode.
    fn policy_operation(
        &mut self,
        id: &Id,
        needed: Option<OperationMode>,
    ) -> Option<(&'a [Parameter], &'a Type)> {
        let Some(Signature::IntegrationOperation { mode, parameters, result_type }) =
            self.read.signature(*id)
        else {
            self.expect_kind(
                id,
                NodeKind::IntegrationOperation,
                &rule::UNKNOWN_INTEGRATION_OPERATION,
            );
            return None;
        };
        if let Some(needed) = needed.filter(|needed| *needed != mode) {
            let message =
                format!("this policy is for the mode `{needed}`, and `{id}` has the mode `{mode}`");
            self.report(&rule::INTEGRATION_OPERATION_MODE_MISMATCH, id, message)
                .help("Name an operation of the right mode, or remove the policy.");
        }
        Some((parameters, result_type))
    }

    fn policy_parameter(
        &mut self,
        id: &Id,
        owner: Id,
        parameters: &'a [Parameter],
    ) -> Option<&'a Parameter> {
        let found = parameters.iter().find(|parameter| parameter.id == *id);
        if found.is_none() {
            self.report(&rule::DANGLING_NODE_REF, id, format!("`{owner}` has no parameter `{id}`"))
                .help("Name one of its parameters, or add this one.")
                .suggest(id.as_str(), parameters.iter().map(|parameter| parameter.id.as_str()));
        }
        found
    }

    /// The field's type, and whether every record has a value for it. `part` is where `id` is
    /// written.
    fn policy_field(
        &mut self,
        part: &impl Shape,
        id: FieldId,
        entity_id: Id,
    ) -> Option<(&'a Type, bool)> {
        let found = self.read.field_of(entity_id, id);
        if found.is_none() {
            self.report(
                &rule::FIELD_NOT_ON_ENTITY,
                part,
                format!("`{entity_id}` has no field `{id}`"),
            )
            .field(id)
            .unknown(id.0, Wanted::Field);
        }
        found.map(|field| (&field.value_type, field.required && !field.value_type.is_optional()))
    }

    fn principal_field(&mut self, id: &FieldId) -> Option<(&'a Type, bool)> {
        let Some(entity_id) = self.read.principal_entity_id() else {
            let message = format!(
                "`{id}` is read from the caller, but the graph does not say what a caller is"
            );
            self.report(&rule::AUTHORIZATION_WITHOUT_PRINCIPAL, id, message);
            return None;
        };
        self.policy_field(id, *id, entity_id)
    }

    /// Reports what is not an action that the server runs, or with `by_clients` one that clients
    /// may not invoke.
    fn server_action(&mut self, id: &Id, by_clients: bool) -> Option<&'a [Parameter]> {
        let Some(action) = self.read.action(*id) else {
            self.expect_kind(id, NodeKind::Action, &rule::INVALID_ACTION_REF);
            return None;
        };
        if !self.read.flow(*id).is_server_action {
            self.report(
                &rule::POLICY_WRONG_AUTHORITY,
                id,
                format!("`{id}` runs on the client, not on the server"),
            );
        } else if by_clients && !action.allows_client {
            self.report(
                &rule::POLICY_WRONG_AUTHORITY,
                id,
                format!("clients would invoke `{id}`, which allows none"),
            )
            .help("Add `client` to the action's `allowedSources`, or name another action.");
        }
        Some(action.parameters)
    }
}

/// Whether a value of this type is one piece of text in a query, a form or an id.
fn is_scalar(value_type: &Type) -> bool {
    matches!(value_type.bare(), Type::Primitive { .. } | Type::Enum { .. })
}
