//! Expressions and operations as the engine runs them: every name is resolved to a position.

use axiom_schema::graph::{BinaryOperator, FailureMode, Function, OutcomeEvents, Parameter, Type};
use axiom_schema::{Diagnostic, Id};
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::Value;

pub(crate) type Arguments = Vec<(SmolStr, Code)>;

#[derive(PartialEq)]
pub(crate) enum Code {
    Constant(Value),
    /// A parameter or a scope, counted from the start of the frame.
    Local(usize),
    Stored(usize),
    Derived(usize),
    Principal,
    Field(Box<Code>, SmolStr),
    Object(Arguments),
    Not(Box<Code>),
    Negate(Box<Code>),
    Binary(BinaryOperator, Box<[Code; 2]>),
    Conditional(Box<[Code; 3]>),
    Call(Function, Vec<Code>),
    /// A call of `contains` on a list that need not be read through.
    Contains(Via, Box<[Code; 2]>),
    /// A value that is about to be written, with the times in it put into UTC. The type is that of
    /// its place.
    InUtc(Box<Code>, Box<Type>),
    Each(Box<Each>),
    Flatten(Box<Code>),
    /// A named expression, with one argument for each of its parameters.
    Use(usize, Vec<Code>),
    /// A total over the rows of a state, which is kept up as they change. The code computes it from
    /// scratch.
    Tally(usize, Box<Code>),
    /// An expression that cannot be evaluated. It evaluates its operands, and then fails.
    Error(Vec<Code>, Box<Diagnostic>),
}

/// An expression that binds each member of `source` as the next local of `body`.
#[derive(PartialEq)]
pub(crate) struct Each {
    pub kind: EachKind,
    pub source: Code,
    pub body: Code,
    pub probe: Option<Probe>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EachKind {
    Filter,
    Find,
    Every,
    Some,
    Map,
    Sort { is_descending: bool, draws: bool },
    Group,
}

impl EachKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Find => "find",
            Self::Every => "every",
            Self::Some => "some",
            Self::Map => "map",
            Self::Sort { .. } => "sort",
            Self::Group => "group",
        }
    }
}

/// Says that a search need only look at the members for which one comparison finds its two sides
/// equal.
#[derive(PartialEq)]
pub(crate) struct Probe {
    pub via: Via,
    /// The way from the predicate to the comparison: which operand to take at each step.
    pub comparison_path: Vec<usize>,
    /// The side that does not depend on the member.
    pub key_side: usize,
}

/// The indexes and tallies that a program may ask for. The engine builds each on first use.
#[derive(Default)]
pub(crate) struct Shortcuts {
    pub are_taken: bool,
    /// A stored state and a field of its rows. Without a field, each row is its own key.
    pub indexes: IndexSet<(usize, Option<SmolStr>)>,
    pub lookups: usize,
    /// The stored state whose rows each tally adds up.
    pub tallies: Vec<usize>,
}

/// What finds the members with a key, by its position among the shortcuts of its kind.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Via {
    Index(usize),
    Lookup(usize),
}

impl Code {
    pub(crate) fn operands(&self) -> impl Iterator<Item = &Self> {
        let (listed, each, named): (&[Self], _, &[_]) = match self {
            Self::Field(only, _)
            | Self::Not(only)
            | Self::Negate(only)
            | Self::Flatten(only)
            | Self::InUtc(only, _)
            | Self::Tally(_, only) => (std::slice::from_ref(only), None, &[]),
            Self::Binary(_, operands) | Self::Contains(_, operands) => (&operands[..], None, &[]),
            Self::Conditional(operands) => (&operands[..], None, &[]),
            Self::Call(_, operands) | Self::Use(_, operands) | Self::Error(operands, _) => {
                (operands, None, &[])
            }
            Self::Each(each) => (&[], Some([&each.source, &each.body]), &[]),
            Self::Object(entries) => (&[], None, entries),
            _ => (&[], None, &[]),
        };
        listed.iter().chain(each.into_iter().flatten()).chain(named.iter().map(|(_, code)| code))
    }

    /// Whether this code, or any that it is made of, passes the test.
    pub(crate) fn has(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.operands().any(|operand| operand.has(test))
    }

    pub(crate) fn has_error(&self) -> bool {
        self.has(&|code| matches!(code, Self::Error(..)))
    }
}

/// A location, from its root outward.
pub(crate) struct Place {
    pub root: Root,
    pub steps: Vec<Step>,
    /// Whether it starts at a record location, whose identity must stay as it is.
    pub keeps_identity: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Root {
    Stored(usize),
    Derived(usize),
    Unknown(Id),
}

pub(crate) enum Step {
    Field(SmolStr),
    /// `index` is set for the first step into a stored state.
    Identity {
        field: SmolStr,
        value: Code,
        index: Option<usize>,
        draws: bool,
    },
    Position(Code),
}

pub(crate) enum Instruction {
    Set {
        target: Place,
        value: Code,
    },
    Insert {
        target: Place,
        value: Code,
        at_start: bool,
    },
    Remove {
        collection: Place,
        selector: Step,
    },
    ForEach {
        collection: Code,
        body: Vec<Instruction>,
    },
    Invoke {
        action_id: Id,
        arguments: Arguments,
    },
    Effect {
        operation_id: Id,
        arguments: Arguments,
        idempotency_key: Option<Code>,
        outcome: OutcomeEvents,
    },
    Blob {
        storage_id: Id,
        operation: StorageOperation,
        key: Code,
        outcome: OutcomeEvents,
    },
    StartWorkflow {
        workflow_id: Id,
        arguments: Arguments,
    },
    /// A `navigate`. On an authority its only effect is that derived states draw `now` and `uuid`
    /// anew.
    Navigate,
    Error(Box<Diagnostic>),
}

/// What a committed action has a blob store do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StorageOperation {
    Commit,
    Delete,
}

/// An action's locals are its parameters, then the answers to its queries.
pub(crate) struct ActionCode {
    pub id: Id,
    pub parameters: Vec<Parameter>,
    pub allows_client: bool,
    pub allows_system: bool,
    pub rules: Rules,
    pub bypasses_read_policy: bool,
    /// Each sees the parameters and the earlier answers.
    pub queries: Vec<QueryOperation>,
    pub guards: Vec<(Code, Option<FailureMode>)>,
    pub body: Vec<Instruction>,
    pub postconditions: Vec<Code>,
    pub result: Option<Code>,
}

/// Who may invoke an action or run a query.
pub(crate) struct Rules {
    /// The `allow` of its authorization policy, whose locals are the operation and the resource.
    pub policy: Option<Code>,
    /// It sees no locals.
    pub authorization: Option<Code>,
}

impl Rules {
    pub(crate) fn is_empty(&self) -> bool {
        self.policy.is_none() && self.authorization.is_none()
    }
}

/// What an action asks before its transaction opens.
pub(crate) enum QueryOperation {
    Table { query_id: Id, arguments: Arguments },
    Integration { operation_id: Id, arguments: Arguments, timeout_ms: Option<f64> },
    BlobMetadata { storage_id: Id, key: Code },
}

impl QueryOperation {
    /// Whether any code that it evaluates passes the test.
    pub(crate) fn has(&self, test: &impl Fn(&Code) -> bool) -> bool {
        match self {
            Self::Table { arguments, .. } | Self::Integration { arguments, .. } => {
                arguments.iter().any(|(_, code)| code.has(test))
            }
            Self::BlobMetadata { key, .. } => key.has(test),
        }
    }
}

/// The one local is the event's payload, or null.
pub(crate) struct TriggerCode {
    pub enabled_when: Option<Code>,
    pub arguments: Arguments,
}

pub(crate) struct WorkflowCode {
    /// Among the IR's workflows.
    pub position: usize,
    pub start: Rules,
    pub access: Rules,
}

pub(crate) struct StorageCode {
    /// The one local is the object's reference.
    pub read: Option<Code>,
    pub upload: Option<Code>,
}
