//! Keys that look like protection, at a place where nothing reads them.
//!
//! The typed node has dropped such a key, so this reads the node's text.

use axiom_schema::graph::{Def, StepDef, Workflow};
use axiom_schema::json;
use memchr::memmem;
use serde_json::value::RawValue;

use crate::checker::Check;
use crate::rule::{IGNORED_RULE, INEFFECTIVE_SETTING, Rule};

/// Keys, and what to write in their place.
type Advice = (&'static [&'static str], &'static str);

const POLICIES: &[&str] = &["authorizationPolicy", "authorizationPolicyId"];
const READ_POLICIES: &[&str] = &["readPolicy", "readPolicyId"];
const CONDITIONS: &[&str] = &["where", "filter", "predicate", "condition"];
const ADMISSIONS: &[&str] = &[
    "authorization",
    "allow",
    "deny",
    "guards",
    "preconditions",
    "postconditions",
    "invocation",
    "allowedSources",
    "serverOnly",
];

const NAME_A_POLICY: &str = "Use `authorizationPolicy`, with the id of an `authorization-policy`.";
const ADD_A_READ_POLICY: &str = "A `read-policy` whose `entityId` is the entity guards its table. \
     To say who may ask, use `authorizationPolicy` on each query and action.";
const USE_PREDICATE: &str = "Say it in `predicate`, which decides for both reads and writes.";
const USE_ALLOW: &str = "Say it in `allow`. A rule about a row belongs in a `read-policy`.";
const READ_POLICY_APPLIES: &str = "Remove it: a table's read policy applies without being named.";

const ON_QUERY: &[Advice] = &[
    (ADMISSIONS, NAME_A_POLICY),
    (&["authorizationPolicyId"], NAME_A_POLICY),
    (&["readPolicy"], READ_POLICY_APPLIES),
    (&["where", "predicate", "condition"], "Use `filter`."),
    (&["select", "fields"], "Use `projection`."),
];
/// These protect nothing.
const SETTINGS_ON_QUERY: &[Advice] =
    &[(&["orderBy"], "Use `sort`."), (&["limit"], "Use `maxPageSize` in `pagination`.")];
const ON_RELATIONSHIP: &[Advice] = &[
    (ADMISSIONS, ADD_A_READ_POLICY),
    (POLICIES, ADD_A_READ_POLICY),
    (READ_POLICIES, READ_POLICY_APPLIES),
    (CONDITIONS, "Only the read policy of the joined entity narrows the joined rows."),
];
const ON_READ_POLICY: &[Advice] = &[
    (ADMISSIONS, USE_PREDICATE),
    (POLICIES, USE_PREDICATE),
    (&["where", "filter", "condition", "writePredicate"], USE_PREDICATE),
    (&["fields"], "A read policy hides rows. Leave fields out with a query's `projection`."),
];
const ON_AUTHORIZATION_POLICY: &[Advice] = &[
    (&["authorization", "deny", "guards", "invocation", "entityId"], USE_ALLOW),
    (POLICIES, USE_ALLOW),
    (CONDITIONS, USE_ALLOW),
];
const ON_DATA: &[Advice] = &[
    (&["authorization", "allow", "guards"], ADD_A_READ_POLICY),
    (POLICIES, ADD_A_READ_POLICY),
    (READ_POLICIES, ADD_A_READ_POLICY),
];
const ON_ENTITY: &[Advice] = &[(
    &["serverOnly"],
    "Use `serverOnly` on the state. Leave a field out with a query's `projection`.",
)];
const ON_ACTION: &[Advice] =
    &[(&["authorizationPolicyId", "allow"], NAME_A_POLICY), (READ_POLICIES, READ_POLICY_APPLIES)];
const ON_STORAGE: &[Advice] = &[(
    &["authorization", "authorizationPolicy"],
    "Use `readAuthorization` and `uploadAuthorization`.",
)];

const USE_WORKFLOW_POLICIES: &str = "Use `startPolicy` and `instanceAccessPolicy`, each with the \
     id of an `authorization-policy`.";
const GUARD_THE_ACTION: &str = "Put the rule on the step's action, or a `branch` before the step.";
const ON_WORKFLOW: &[Advice] = &[
    (ADMISSIONS, USE_WORKFLOW_POLICIES),
    (POLICIES, USE_WORKFLOW_POLICIES),
    (READ_POLICIES, USE_WORKFLOW_POLICIES),
    (&["startPolicyId", "instanceAccessPolicyId"], USE_WORKFLOW_POLICIES),
];
const ON_STEP: &[Advice] = &[(ADMISSIONS, GUARD_THE_ACTION), (POLICIES, GUARD_THE_ACTION)];
const TESTS: &[&str] = &["filter", "predicate", "condition", "enabledWhen"];
const ON_WAIT: &[Advice] = &[(TESTS, "Use `where`."), (&["when"], "Use `where`.")];
const ON_BRANCH: &[Advice] = &[(TESTS, "Use `when`."), (&["where"], "Use `when`.")];
const ON_OTHER_STEP: &[Advice] =
    &[(TESTS, GUARD_THE_ACTION), (&["where", "when"], GUARD_THE_ACTION)];
/// These protect nothing, and each belongs to one type of step.
const SETTINGS_OF_ACTIONS: &[Advice] =
    &[(&["retry", "onError", "arguments"], "Only an `action` step has it.")];
const SETTINGS_OF_WAITS: &[Advice] =
    &[(&["timeout", "onTimeout", "bind"], "Only a `wait-event` step has it.")];
const ON_MIGRATION_OPERATION: &[Advice] = &[(
    &["where", "when", "filter", "predicate", "condition"],
    "An operation applies to every record. Choose the value with a `conditional`.",
)];

pub(super) fn node(cx: &mut Check) {
    let text = cx.text;
    let mut keys = Keys { cx, rule: &IGNORED_RULE, is_error: true };
    // Axiom 0.9 allows any key on the kinds that it knows, so there it is only a warning.
    match &keys.cx.node.def {
        Def::Query(_) => {
            keys.of(text, "", ON_QUERY);
            keys.of_each(text, "relationships", ON_RELATIONSHIP);
            Keys { cx, rule: &INEFFECTIVE_SETTING, is_error: false }.of(
                text,
                "",
                SETTINGS_ON_QUERY,
            );
        }
        Def::Relationship(_) => keys.of(text, "", ON_RELATIONSHIP),
        Def::ReadPolicy(_) => keys.of(text, "", ON_READ_POLICY),
        Def::AuthorizationPolicy(_) => keys.of(text, "", ON_AUTHORIZATION_POLICY),
        Def::State(state) => Keys { is_error: state.table, ..keys }.of(text, "", ON_DATA),
        Def::Entity(_) => {
            keys.is_error = false;
            for advice in [ON_DATA, ON_ENTITY] {
                keys.of(text, "", advice);
                keys.of_each(text, "fields", advice);
            }
        }
        Def::Action(_) => Keys { is_error: false, ..keys }.of(text, "", ON_ACTION),
        Def::Storage(_) => Keys { is_error: false, ..keys }.of(text, "", ON_STORAGE),
        Def::Workflow(workflow) => {
            keys.of(text, "", ON_WORKFLOW);
            steps(cx, workflow);
        }
        Def::Migration(_) => keys.of_each(text, "operations", ON_MIGRATION_OPERATION),
        _ => {}
    }
}

fn steps(cx: &mut Check, workflow: &Workflow) {
    for (position, (step, text)) in workflow.steps.iter().zip(items(cx.text, "steps")).enumerate() {
        let (tests, settings): (_, &[_]) = match step.def {
            StepDef::Action { .. } => (ON_OTHER_STEP, &[SETTINGS_OF_WAITS]),
            StepDef::WaitEvent { .. } => (ON_WAIT, &[SETTINGS_OF_ACTIONS]),
            StepDef::Branch { .. } => (ON_BRANCH, &[SETTINGS_OF_ACTIONS, SETTINGS_OF_WAITS]),
            StepDef::Unknown(_) => continue,
            _ => (ON_OTHER_STEP, &[SETTINGS_OF_ACTIONS, SETTINGS_OF_WAITS]),
        };
        let pointer = format!("/steps/{position}");
        for advice in [ON_STEP, tests] {
            Keys { cx, rule: &IGNORED_RULE, is_error: true }.of(text, &pointer, advice);
        }
        for advice in settings {
            Keys { cx, rule: &INEFFECTIVE_SETTING, is_error: false }.of(text, &pointer, advice);
        }
    }
}

/// The text of each item of the object's member `key`.
fn items<'t>(object: &'t str, key: &str) -> impl Iterator<Item = &'t str> + use<'t> {
    let list = json::member(object, key).unwrap_or("[]");
    json::parse_shallow::<Vec<&RawValue>>(list).unwrap_or_default().into_iter().map(RawValue::get)
}

struct Keys<'c, 'a> {
    cx: &'c mut Check<'a>,
    rule: &'static Rule,
    is_error: bool,
}

/// A search is much quicker than a parse, and nearly always rules every key out.
fn may_have_any(text: &str, advice: &[Advice]) -> bool {
    let text = text.as_bytes();
    // Without the closing quote, `allow` would be found in every `allowedSources`.
    let has =
        |key: &&str| memmem::find_iter(text, key).any(|at| text.get(at + key.len()) == Some(&b'"'));
    advice.iter().flat_map(|(keys, _)| *keys).any(has)
}

impl Keys<'_, '_> {
    /// `object` is the text of what stands at `pointer` in the node.
    fn of(&mut self, object: &str, pointer: &str, advice: &[Advice]) {
        if !may_have_any(object, advice) {
            return;
        }
        for (key, value) in json::members(object).unwrap_or_default() {
            let help = advice.iter().find(|(keys, _)| keys.contains(&&*key));
            let Some((_, help)) = help.filter(|_| !matches!(value, "null" | "false")) else {
                continue;
            };
            let message = format!("`{key}` means nothing here, and is ignored");
            let raw = self.cx.findings.report(self.rule, self.cx.node, message);
            raw.below(pointer).below(&json::pointer_step(&key)).help(*help);
            if !self.is_error {
                raw.warning();
            }
        }
    }

    fn of_each(&mut self, object: &str, key: &str, advice: &[Advice]) {
        if !may_have_any(object, advice) {
            return;
        }
        for (position, item) in items(object, key).enumerate() {
            self.of(item, &format!("/{key}/{position}"), advice);
        }
    }
}
