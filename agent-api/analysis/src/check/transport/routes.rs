//! `multipart` and `streamPolicy`: the routes that policies add to a server.

use axiom_schema::graph::{Expr, Kind, NodeKind, Op, Parameter, Runs, Storage};
use axiom_schema::transport::{Multipart, StreamPolicy, Transport};
use axiom_schema::{Id, reserved};
use axiom_syntax::graph::PolicyKey;
use serde_json::json;

use super::{Check, is_scalar, listed, spelling};
use crate::index::List;
use crate::lint;
use crate::rule::{
    self, INEFFECTIVE_SETTING, INVALID_POLICY_VALUE, POLICY_CONFLICT, POLICY_TYPE_MISMATCH,
};
use crate::walk::closure;

/// The media types whose content a server can check.
const MEDIA_TYPES: [&str; 4] = ["text/plain", "image/png", "image/jpeg", "application/pdf"];
/// The most parts of a form, counting the file.
const MAX_FORM_FIELDS: usize = 16;

impl<'a> Check<'a> {
    fn route_path(&mut self, path: &String) {
        if let Err(cause) = spelling::route_path(path) {
            self.report(&INVALID_POLICY_VALUE, path, format!("this path {cause}"))
                .help("Write a fixed path of the application's own, such as `/photos/upload`.");
        }
    }

    pub(super) fn multipart(&mut self, form: &Multipart) {
        self.route_path(&form.path);
        self.expect_kind(&form.storage_id, NodeKind::Storage, &rule::UNKNOWN_STORAGE);
        let storage = self.read.body(form.storage_id).and_then(|node| node.as_storage());
        self.media_types(form, storage);
        if let Some((written, limit)) =
            form.max_bytes.as_ref().zip(storage.and_then(|storage| storage.max_size_bytes))
            && *written > limit
        {
            self.report(
                &INEFFECTIVE_SETTING,
                written,
                format!("`{}` takes at most {limit} bytes", form.storage_id),
            )
            .help("Lower `maxBytes`, or raise the store's `maxSizeBytes`.");
        }
        if form.file_field.is_empty() {
            self.report(&INVALID_POLICY_VALUE, &form.file_field, "the file part needs a name")
                .help("Give the `name` of the form's file input, such as `file`.");
        }
        if let Some(parameters) = self.server_action(&form.action_id, true) {
            self.form_fields(form, parameters, storage.map(|storage| storage.blob_entity_id));
        }
        if let Some(id) = self.batch_insert_of(form.action_id) {
            let message = format!(
                "this action reaches the `insertBatch` of `{id}`, which needs a request id, and a \
                 form has none"
            );
            self.report(&POLICY_CONFLICT, &form.action_id, message)
                .help("Make the insert in another action, or upload by the blob route.");
        }
    }

    /// The first operation with an `insertBatch` that the action, or one that it invokes, carries
    /// out.
    fn batch_insert_of(&self, action_id: Id) -> Option<Id> {
        let action = |id| self.read.body(id).and_then(|node| node.as_action());
        let reached =
            closure([action_id], |id| action(id).into_iter().flat_map(|it| it.callees()).copied());
        reached.into_iter().filter_map(action).flat_map(|it| it.all_operations()).find_map(|op| {
            match *op {
                Op::IntegrationEffect { operation_id: id, .. } => {
                    self.read.policy(PolicyKey::InsertBatch, id).map(|_| id)
                }
                _ => None,
            }
        })
    }

    fn media_types(
        &mut self,
        Multipart { media_types, storage_id, .. }: &Multipart,
        storage: Option<&Storage>,
    ) {
        let help = || format!("List some of {}.", listed(MEDIA_TYPES));
        if media_types.is_empty() {
            self.report(
                &INVALID_POLICY_VALUE,
                media_types,
                "no media type is listed, so no file would pass",
            )
            .help(help());
        }
        let accepted = storage.and_then(|storage| storage.accepted_media_types.as_ref());
        for it in media_types {
            if !MEDIA_TYPES.contains(&it.as_str()) {
                self.report(
                    &INVALID_POLICY_VALUE,
                    it,
                    format!("the content of `{it}` cannot be checked"),
                )
                .help(help())
                .suggest(it, MEDIA_TYPES);
            } else if accepted
                .is_some_and(|accepted| !accepted.iter().any(|known| is_media_type(known, it)))
            {
                self.report(&POLICY_CONFLICT, it, format!("`{storage_id}` does not accept `{it}`"))
                    .help("Add it to the store's `acceptedMediaTypes`, or remove it here.");
            }
        }
    }

    fn form_fields(
        &mut self,
        form: &Multipart,
        parameters: &'a [Parameter],
        blob_entity_id: Option<Id>,
    ) {
        let Multipart { action_id, file_parameter_id: file, file_field, .. } = form;
        if parameters.len() > MAX_FORM_FIELDS {
            let count = parameters.len();
            let message = format!(
                "a form has at most {MAX_FORM_FIELDS} fields, and `{action_id}` has {count} \
                 parameters"
            );
            self.report(&rule::POLICY_OUT_OF_BOUNDS, action_id, message)
                .details(json!({"least": 1, "most": MAX_FORM_FIELDS}));
        }
        let Some(parameter) = self.policy_parameter(file, *action_id, parameters) else { return };
        if let Some((found, wanted)) = parameter.value_type.as_ref().zip(blob_entity_id)
            && found.bare().entity() != Some(wanted)
        {
            let message = format!("the file's reference is {wanted}, and `{file}` is {found}");
            self.report(&POLICY_TYPE_MISMATCH, file, message);
        }
        if parameters.iter().any(|other| other.id != *file && other.id.as_str() == file_field) {
            self.report(
                &POLICY_CONFLICT,
                file_field,
                format!("`{file_field}` is also a text field of this form"),
            )
            .help("Give the file part a name that no other parameter of the action has.");
        }
    }

    pub(super) fn stream_policy(&mut self, stream: &StreamPolicy) {
        let StreamPolicy { path, transport, action_ids, .. } = stream;
        self.route_path(path);
        if self.read.policy(PolicyKey::Multipart, Id::new(path)).is_some() {
            self.report(
                &rule::DUPLICATE_POLICY,
                path,
                format!("a `multipart` already has the path `{path}`"),
            );
        }
        self.stream_source(stream);
        for id in action_ids {
            self.server_action(id, true);
        }
        if !action_ids.is_empty() && *transport != Transport::Websocket {
            let message =
                format!("only a `websocket` takes invocations, and this is `{transport}`");
            self.report(&POLICY_CONFLICT, action_ids, message);
        }
        for origin in stream.origins.iter().filter(|origin| !spelling::is_origin(origin)) {
            self.report(
                &INVALID_POLICY_VALUE,
                origin,
                format!("no browser sends the origin `{origin}`"),
            )
            .help(
                "Write it as `https://app.example.com`: in lower case, with no path, wildcard \
                     or default port.",
            );
        }
        if let Some(rule) = &stream.authorization {
            self.listener_rule(rule);
        }
    }

    fn stream_source(&mut self, stream: &StreamPolicy) {
        let StreamPolicy { state_ids, event_id, id_field, .. } = stream;
        match (state_ids.is_empty(), event_id) {
            (true, None) => {
                _ = self.report(
                    &POLICY_CONFLICT,
                    stream,
                    "a stream needs `stateIds` or an `eventId`",
                )
            }
            (false, Some(id)) => {
                _ = self.report(
                    &POLICY_CONFLICT,
                    id,
                    "a stream has `stateIds` or an `eventId`, not both",
                )
            }
            _ => {}
        }
        for id in state_ids {
            match self.read.state(*id) {
                None => _ = self.expect_kind(id, NodeKind::State, &rule::UNKNOWN_STATE_REF),
                Some(state) if state.is_server => self.not_hidden(id),
                Some(_) => {
                    _ = self.report(
                        &rule::POLICY_WRONG_AUTHORITY,
                        id,
                        format!("`{id}` is the client's state"),
                    )
                }
            }
        }
        if let Some(id) = event_id {
            self.expect_kind(id, NodeKind::Event, &rule::UNKNOWN_EVENT);
            self.streamed_outcomes(id);
        }
        let Some(field) = id_field else { return };
        let Some(event_id) = event_id else {
            self.report(
                &POLICY_CONFLICT,
                field,
                "`idField` is for an event: the frames of states go by the revision",
            );
            return;
        };
        let Some(payload) = self.payload_type(*event_id) else { return };
        let Some(entity_id) = payload.bare().entity() else {
            self.report(
                &POLICY_TYPE_MISMATCH,
                field,
                format!("the payload of `{event_id}` is {payload}, not a record"),
            );
            return;
        };
        if let Some((found, _)) =
            self.policy_field(field, *field, entity_id).filter(|(found, _)| !is_scalar(found))
        {
            self.report(
                &POLICY_TYPE_MISMATCH,
                field,
                format!("an id is a scalar, and `{field}` is {found}"),
            );
        }
    }

    fn listener_rule(&mut self, rule: &Expr) {
        self.expression(rule);
        lint::access_rule(self, rule);
        rule.for_each(&mut |expr| {
            let (Expr::Ref { target_id: id } | Expr::ExpressionRef { expression_id: id, .. }) =
                expr
            else {
                return;
            };
            if id.as_str() == reserved::PRINCIPAL && self.read.principal_entity_id().is_none() {
                let message =
                    "this rule reads the caller, but the graph does not say what a caller is";
                self.report(&rule::AUTHORIZATION_WITHOUT_PRINCIPAL, id, message);
            }
            let is_clients = match self.read.state(*id) {
                Some(state) => !state.is_server,
                None => {
                    matches!(expr, Expr::ExpressionRef { .. })
                        && self.read.flow(*id).reads_client_state
                }
            };
            if is_clients {
                let message =
                    format!("the server judges this rule, and `{id}` needs the client's state");
                self.report(&rule::SERVER_DEPENDS_ON_CLIENT_STATE, id, message);
            } else if self.read.kind(*id) == Some(NodeKind::Expression)
                && !self.is_in_server_ir(*id)
            {
                let message =
                    format!("the server does not have `{id}`, because none of its nodes uses it");
                self.report(&rule::POLICY_WRONG_AUTHORITY, id, message).help(
                    "Write the expression out here, or derive a server state from it and read \
                         that.",
                );
            }
        });
    }

    /// Policies change neither IR, so a named expression is the server's only by way of the graph.
    fn is_in_server_ir(&self, expression_id: Id) -> bool {
        let (read, users) = (self.read, |id| self.read.all(List::Mentioning(id)).copied());
        let is_servers = |id| match read.kind(id) {
            // These answer without a read of the body, which would check the declaration again
            // after every edit of such a node.
            Some(NodeKind::Action) => read.flow(id).is_server_action,
            Some(NodeKind::State) => read.state(id).is_some_and(|state| state.is_server),
            Some(kind) if kind.is_ui() => false,
            _ => read.body(id).is_some_and(|node| match node.facts().runs {
                Runs::OnServer | Runs::OnServerIfAny => true,
                Runs::ByItsOperations => read.flow(id).is_server_action,
                Runs::WithAction(action) => read.flow(action).is_server_action,
                Runs::Anywhere | Runs::OnClient => false,
            }),
        };
        let named = closure([expression_id], |id| {
            users(id).filter(|id| read.kind(*id) == Some(NodeKind::Expression))
        });
        named.into_iter().flat_map(users).any(is_servers)
    }
}

/// A store ignores case, and what follows a semicolon.
fn is_media_type(written: &str, wanted: &str) -> bool {
    written.split(';').next().is_some_and(|essence| essence.trim().eq_ignore_ascii_case(wanted))
}
