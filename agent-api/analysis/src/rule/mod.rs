//! The catalogue of findings. A rule is one row here and one page in `rules/`, whose examples run
//! as tests.

mod raw;

use axiom_schema::Severity;

pub(crate) use raw::RawFindings;
pub use raw::{RawFinding, Wanted, did_you_mean, suggested};

/// One kind of finding.
#[derive(Debug)]
pub struct Rule {
    code: &'static str,
    severity: Severity,
    is_lint: bool,
    page: &'static str,
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.code == other.code
    }
}

impl Rule {
    /// Validation's rules, then the lints.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        VALIDATION.iter().chain(LINTS).copied()
    }

    pub fn find(code: &str) -> Option<&'static Self> {
        Self::all().find(|rule| rule.code == code)
    }

    pub fn code(&self) -> &'static str {
        self.code
    }

    /// The usual severity. The page says if a milder case is only a warning.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// Whether it goes beyond Axiom 0.9's validation, and so never changes `valid`.
    pub fn is_lint(&self) -> bool {
        self.is_lint
    }

    /// The explanation, with a wrong and a right example, in Markdown.
    pub fn page(&self) -> &'static str {
        self.page
    }

    /// The page's first paragraph, on one line.
    pub fn summary(&self) -> String {
        self.paragraph("")
    }

    /// The page's paragraph that starts with `To mend it:`, which is the help of a finding that has
    /// no better.
    pub fn mend(&self) -> String {
        self.paragraph("To mend it: ")
    }

    /// Findings are listed by this before their place. Axiom checks migrations after all else, in
    /// passes of their own.
    pub(crate) fn pass(&self) -> usize {
        static PASSES: [&[&Rule]; 4] = [
            &[&INVALID_MIGRATION_VERSION, &MIGRATION_CHAIN_FORK],
            &[&MIGRATION_PATH_NOT_FOUND],
            &[&DUPLICATE_MIGRATION_OPERATION_ID],
            &[
                &MIGRATION_REQUIRED_FIELD_WITHOUT_DEFAULT,
                &MIGRATION_DESTRUCTIVE_UNMARKED,
                &INVALID_MIGRATION_OPERATION,
                &MIGRATION_TRANSFORM_IMPURE,
                &MIGRATION_TRANSFORM_TYPE_MISMATCH,
            ],
        ];
        PASSES.iter().position(|rules| rules.contains(&self)).map_or(0, |earlier| earlier + 1)
    }

    fn paragraph(&self, opening: &str) -> String {
        let lines = self
            .page
            .lines()
            .skip_while(|line| !line.starts_with(opening))
            .take_while(|line| !line.is_empty());
        lines.map(|line| line.strip_prefix(opening).unwrap_or(line)).collect::<Vec<_>>().join(" ")
    }

    const fn new(
        code: &'static str,
        severity: Severity,
        is_lint: bool,
        page: &'static str,
    ) -> Self {
        Self { code, severity, is_lint, page }
    }
}

/// Declares each rule as a static named after its code, and `$all` as the list of them.
macro_rules! rules {
    ($all:ident, lints: $is_lint:literal; $($severity:ident $code:ident,)*) => {
        $(pub static $code: Rule = Rule::new(
            stringify!($code),
            axiom_schema::Severity::$severity,
            $is_lint,
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../rules/", stringify!($code), ".md")),
        );)*
        static $all: &[&Rule] = &[$(&$code),*];
    };
}

rules! {
    VALIDATION, lints: false;
    Error ASSIGNMENT_TYPE_MISMATCH,
    Error AUTHORIZATION_INVALID_POLICY,
    Error AUTHORIZATION_INVALID_SCOPE,
    Error AUTHORIZATION_NONDETERMINISTIC,
    Error AUTHORIZATION_UNKNOWN_POLICY,
    Error AUTHORIZATION_WITHOUT_PRINCIPAL,
    Error CLIENT_TRIGGER_UNSUPPORTED,
    Error CLIENT_WRITE_TO_SERVER_STATE,
    Error DANGLING_FIELD_REF,
    Error DANGLING_NODE_REF,
    Error DERIVED_STATE_WRITE,
    Error DUPLICATE_FIELD_ID,
    Error DUPLICATE_INCLUDE,
    Error DUPLICATE_KEY,
    Error DUPLICATE_MIGRATION_OPERATION_ID,
    Error DUPLICATE_NODE_ID,
    Error DUPLICATE_POLICY,
    Error DUPLICATE_READ_POLICY,
    Error DUPLICATE_ROUTE_PATH,
    Error EPHEMERAL_STATE_PERSISTED,
    Error EXPRESSION_DEF_CYCLE,
    Error FIELD_NOT_ON_ENTITY,
    Error FIELD_ON_NON_ENTITY,
    Error IDENTITY_FIELD_MISMATCH,
    Error INITIAL_VALUE_INVALID_ENTITY,
    Error INITIAL_VALUE_MISSING_REQUIRED_FIELD,
    Error INITIAL_VALUE_TYPE_MISMATCH,
    Error INITIAL_VALUE_UNKNOWN_FIELD,
    Error INTEGRATION_ARGUMENT_MISMATCH,
    Error INTEGRATION_OPERATION_MODE_MISMATCH,
    Error INVALID_ACTION_REF,
    Error INVALID_AGGREGATION,
    Error INVALID_BLOB_ENTITY,
    Error INVALID_DIALOG,
    Error INVALID_EDGE_KIND,
    Error INVALID_EXPRESSION_REF,
    Error INVALID_GROUP_FIELD,
    Error INVALID_INCLUDE,
    Error INVALID_INVOCATION_SOURCE,
    Error INVALID_JSON,
    Error INVALID_MIGRATION_OPERATION,
    Error INVALID_MIGRATION_VERSION,
    Error INVALID_POLICY_VALUE,
    Error INVALID_PRINCIPAL_ENTITY,
    Error INVALID_PROVIDER_RECORD_LOCATION,
    Error INVALID_QUERY_AGGREGATE,
    Error INVALID_QUERY_GROUPING,
    Error INVALID_QUERY_OPERATION,
    Error INVALID_QUERY_PARAMETER,
    Error INVALID_QUERY_PREDICATE,
    Error INVALID_QUERY_PROJECTION,
    Error INVALID_QUERY_SORT,
    Error INVALID_READ_POLICY,
    Error INVALID_RELATIONSHIP,
    Error INVALID_ROUTE_PARAMETER,
    Error INVALID_ROUTE_VIEW,
    Error INVALID_SCHEDULE,
    Error INVALID_SELECTOR_TYPE,
    Error INVALID_SHAPE,
    Error INVALID_STATE_REF,
    Error INVALID_TYPE_REF,
    Error INVALID_UI_CHILD,
    Error MIGRATION_CHAIN_FORK,
    Error MIGRATION_DESTRUCTIVE_UNMARKED,
    Error MIGRATION_PATH_NOT_FOUND,
    Error MIGRATION_REQUIRED_FIELD_WITHOUT_DEFAULT,
    Error MIGRATION_TRANSFORM_IMPURE,
    Error MIGRATION_TRANSFORM_TYPE_MISMATCH,
    Error MISSING_ACTION_ARGUMENT,
    Error MISSING_EXPRESSION_ARGUMENT,
    Error MISSING_INCLUDE,
    Error NOT_A_COLLECTION,
    Error POLICY_CONFLICT,
    Error POLICY_OUT_OF_BOUNDS,
    Error POLICY_TYPE_MISMATCH,
    Error POLICY_WRONG_AUTHORITY,
    Error PRINCIPAL_REFERENCE_ON_CLIENT,
    Error PUBLIC_CACHE_GUARDED,
    Error QUERY_STATE_REF_NOT_ALLOWED,
    Error RESERVED_FIELD_ID,
    Error SCOPE_COLLIDES_WITH_NODE,
    Error SCOPE_SHADOWING,
    Error SELECTOR_ON_NON_COLLECTION,
    Error SERVER_DEPENDS_ON_CLIENT_STATE,
    Error SERVER_ONLY_STATE_OBSERVED,
    Error SUBSCRIPTION_EVENT_UNREACHABLE,
    Error SUBSCRIPTION_INVALID_POLICY,
    Error SUBSCRIPTION_WITHOUT_AUTHORITY,
    Error TRIGGER_ACTION_NOT_FOUND,
    Error TRIGGER_INTERVAL_NOT_POSITIVE,
    Error TRIGGER_TARGET_SOURCE_MISMATCH,
    Error TRIGGER_WRONG_AUTHORITY,
    Error UNKNOWN_EVENT,
    Error UNKNOWN_EXPRESSION_ARGUMENT,
    Error UNKNOWN_EXPRESSION_DEF,
    Error UNKNOWN_INTEGRATION,
    Error UNKNOWN_INTEGRATION_OPERATION,
    Error UNKNOWN_POLICY_KEY,
    Error UNKNOWN_PRESENTATION_TOKEN,
    Error UNKNOWN_QUERY_ENTITY,
    Error UNKNOWN_READ_POLICY,
    Error UNKNOWN_RELATIONSHIP,
    Error UNKNOWN_STATE_REF,
    Error UNKNOWN_STORAGE,
    Error UNSAFE_RETRY,
    Error UNSTABLE_PAGINATION,
    Error UNSUPPORTED_CONSTRAINT_SCOPE,
    Error UNSUPPORTED_EXPRESSION,
    Error UNSUPPORTED_OPERATION,
    Error WORKFLOW_ACTION_NOT_FOUND,
    Error WORKFLOW_ARGUMENT_MISMATCH,
    Error WORKFLOW_BINDING_NOT_FOUND,
    Error WORKFLOW_CYCLE_NOT_ALLOWED,
    Error WORKFLOW_DUPLICATE_BINDING,
    Error WORKFLOW_DUPLICATE_STEP_ID,
    Error WORKFLOW_ENTRY_NOT_FOUND,
    Error WORKFLOW_EVENT_NOT_FOUND,
    Error WORKFLOW_EXPRESSION_SCOPE,
    Error WORKFLOW_INVALID_RETRY_POLICY,
    Error WORKFLOW_INVALID_STEP,
    Error WORKFLOW_INVALID_TIMER,
    Error WORKFLOW_NONDETERMINISTIC,
    Error WORKFLOW_NOT_FOUND,
    Error WORKFLOW_NO_TERMINAL,
    Error WORKFLOW_STEP_NOT_FOUND,
    Error WORKFLOW_UNREACHABLE_STEP,
    Warning CONFLICTING_SIZING,
    Warning DESTRUCTIVE_ACTION_PRESENTED_AS_SUCCESS,
    Warning DESTRUCTIVE_ACTION_UNMARKED,
    Warning EMPTY_STATE_WITHOUT_RECOVERY_ACTION,
    Warning EXCESSIVE_HORIZONTAL_ACTIONS,
    Warning FORM_INPUT_MISSING_LABEL,
    Warning FORM_WITHOUT_PRIMARY_ACTION,
    Warning INTERACTIVE_ELEMENT_MISSING_LABEL,
    Warning INVALID_HEADING_STRUCTURE,
    Warning MISSING_IDENTITY_FIELD,
    Warning MULTIPLE_PRIMARY_ACTIONS,
    Warning OPAQUE_PRESENTATION,
    Warning PRESENTATION_SEMANTIC_CONFLICT,
    Warning RIGID_HORIZONTAL_LAYOUT,
    Warning UNREACHABLE_UI_NODE,
}

rules! {
    LINTS, lints: true;
    Error AUTHORITY_MISMATCH,
    Error AUTHORIZATION_NOT_ENFORCED,
    Error DEPENDENCY_CYCLE,
    Error DUPLICATE_IDENTITY,
    Error DUPLICATE_VALUE,
    Error FIELD_OF_OTHER_ENTITY,
    Error IGNORED_RULE,
    Error IMPOSSIBLE_WRITE,
    Error IMPURE_NAMED_EXPRESSION,
    Error INCOMPLETE_RECORD,
    Error INCOMPLETE_STEP,
    Error INVALID_DATE,
    Error INVALID_QUERY_SETTING,
    Error INVALID_SCHEMA_VERSION,
    Error INVALID_TABLE,
    Error MIGRATION_CANNOT_RUN,
    Error MISSING_ARGUMENT,
    Error MISSING_PRINCIPAL_ENTITY,
    Error MISSING_READ_POLICY,
    Error OUTSIDE_QUERY_SUBSET,
    Error PRINCIPAL_READ_ON_CLIENT,
    Error REF_OUT_OF_SCOPE,
    Error ROUNDED_INTEGER,
    Error SERVER_ONLY_LEAK,
    Error TYPE_CONFUSION,
    Error UNKNOWN_ARGUMENT,
    Error UNKNOWN_RESOURCE,
    Warning AUTHORIZATION_ADMITS_ANONYMOUS,
    Warning BLOB_NEVER_COMMITTED,
    Warning BYTES_IN_STATE,
    Warning CLIENT_STATE_ON_SERVER,
    Warning COMPARISON_WITH_NULL,
    Warning FORGEABLE_SYSTEM_ACTION,
    Warning HIDDEN_DESTRUCTIVE_ACTION,
    Warning INEFFECTIVE_SETTING,
    Warning INVALID_PRESENTATION_VALUE,
    Warning LOOP_OVER_HIDDEN_ROWS,
    Warning MISSPELT_KEY,
    Warning NAME_COLLISION,
    Warning NON_BOOLEAN_CONDITION,
    Warning QUERY_MUST_SCAN,
    Warning QUERY_RESULT_CUT,
    Warning RAW_IO_IN_GRAPH,
    Warning READ_POLICY_CIRCUMVENTED,
    Warning REPEATED_ENTRY,
    Warning SELECTOR_NOT_IDENTITY,
    Warning SERVER_ONLY_CLIENT_STATE,
    Warning SHADOWED_ROUTE,
    Warning STORAGE_WITHOUT_ACCESS_RULE,
    Warning TRIGGER_HAS_NO_CALLER,
    Warning UNASSIGNED_BINDING,
    Warning UNDECLARED_TABLE,
    Warning UNGUARDED_ROW_WRITE,
    Warning UNKNOWN_WORD,
    Warning UNMATCHED_PATH,
    Warning UNUSED_NODE,
    Warning WORKFLOW_RESTARTS_ITSELF,
}
