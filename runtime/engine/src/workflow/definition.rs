//! The steps of a workflow, ready to run.

use std::hash::{DefaultHasher, Hash, Hasher};

use axiom_schema::graph::{BinaryOperator, Expr, StepDef, Type, Workflow};
use axiom_schema::shape::Entries;
use axiom_schema::{Diagnostic, Id, reserved};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{Instance, Status, compatibility};
use crate::{Formula, Formulas, Program, Record, Value};

/// The steps that some instances follow, with the named expressions of one program. They may be
/// those of an earlier graph.
pub struct Definition {
    pub(super) source: Workflow,
    /// The ids of the inputs and the bindings.
    names: Vec<Id>,
    steps: FxHashMap<Id, StepCode>,
    /// The steps that the program lacks something for, or that lead to one. `None` if the
    /// definition is the program's own.
    stranded: Option<FxHashSet<Id>>,
}

/// The formulas of one step. Each sees the inputs, the bindings, the principal and the event.
pub(super) struct StepCode {
    /// Among the steps of the source.
    position: usize,
    /// Its `where`, `at` or `when`.
    pub single: Option<Formula>,
    /// Its `arguments`, `bind`, `output` or `error`.
    pub named: Vec<(Id, Formula)>,
    /// The two sides of each equality that `where` demands between the event and the instance.
    equalities: Vec<Equality>,
}

struct Equality {
    of_event: Formula,
    of_instance: Formula,
}

pub(super) type Locals = SmallVec<[Value; 8]>;

impl Definition {
    /// `is_current` says that it is the program's own, for which nothing can be lacking.
    pub fn new(program: &Program, source: Workflow, is_current: bool) -> Self {
        let inputs = source.inputs.iter().map(|input| input.id);
        let names: Vec<_> = inputs.chain(source.bindings.iter().map(|it| it.id)).collect();
        let compiler = Compiler { formulas: program.formulas(), names: &names };
        let mut steps = FxHashMap::default();
        for (position, step) in source.steps.iter().enumerate() {
            steps.entry(step.id).or_insert_with(|| compiler.step(position, &step.def));
        }
        let stranded = (!is_current).then(|| compatibility::stranded(program, &source));
        Self { source, names, steps, stranded }
    }

    /// Whether the program has all that the instance's remaining steps name, and takes the
    /// arguments of the step at which it stands.
    pub fn suits(&self, program: &Program, instance: &Instance) -> bool {
        let Some((def, code)) = self.step(instance.step) else { return false };
        let Some(stranded) = &self.stranded else { return true };
        let is_taken = |action| {
            let arguments = code.record(&self.locals(instance, &Value::Null));
            arguments.map_or(true, |it| compatibility::takes(program, action, &it))
        };
        !stranded.contains(&instance.step)
            && !matches!(*def, StepDef::Action { action: Some(id), .. } if !is_taken(id))
    }

    /// The step at which an instance stands.
    pub fn step_of(&self, instance: &Instance) -> Option<&StepDef> {
        self.step(instance.step).map(|(def, _)| def)
    }

    /// The ids and the types of the inputs and the bindings.
    pub(super) fn value_types(&self) -> impl Iterator<Item = (Id, &Type)> {
        let inputs = self.source.inputs.iter().map(|it| (it.id, &it.value_type));
        let bindings = self.source.bindings.iter().map(|it| (it.id, &it.value_type));
        inputs.chain(bindings).filter_map(|(id, declared)| Some((id, declared.as_ref()?)))
    }

    /// The event that an instance waits for, and a hash that equals the
    /// [`event_key`](Self::event_key) of every payload which it matches. `None` if it waits for no
    /// event, or can match none.
    pub fn awaited_by(&self, instance: &Instance) -> Option<(Id, u64)> {
        let waiting = self.step(instance.step).filter(|_| instance.status == Status::Waiting);
        let (StepDef::WaitEvent { event, .. }, code) = waiting? else { return None };
        let sides = code.equalities.iter().map(|equality| &equality.of_instance);
        event.zip(hash_of(sides, &self.locals(instance, &Value::Null)))
    }

    /// `None` if the payload matches no instance at this step.
    pub fn event_key(&self, step: Id, payload: &Value) -> Option<u64> {
        let mut locals = Locals::from_elem(Value::Null, self.names.len() + 1);
        locals.push(payload.clone());
        hash_of(self.steps.get(&step)?.equalities.iter().map(|it| &it.of_event), &locals)
    }

    pub(super) fn step(&self, id: Id) -> Option<(&StepDef, &StepCode)> {
        self.steps.get(&id).map(|code| (&self.source.steps[code.position].def, code))
    }

    pub(super) fn locals(&self, instance: &Instance, event: &Value) -> Locals {
        let value = |id: &Id| instance.values.get(id.as_str()).cloned().unwrap_or_default();
        self.names.iter().map(value).chain([instance.principal.clone(), event.clone()]).collect()
    }
}

impl StepCode {
    pub(super) fn record(&self, locals: &[Value]) -> Result<Record, Diagnostic> {
        let entry = |(id, formula): &(Id, Formula)| {
            Ok((SmolStr::new_static(id.as_str()), formula.evaluate(locals)?))
        };
        self.named.iter().map(entry).collect()
    }
}

/// SipHash, because callers choose what is hashed.
fn hash_of<'a>(formulas: impl Iterator<Item = &'a Formula>, locals: &[Value]) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    for formula in formulas {
        formula.evaluate(locals).ok()?.hash(&mut hasher);
    }
    Some(hasher.finish())
}

struct Compiler<'a> {
    formulas: &'a Formulas,
    names: &'a [Id],
}

impl Compiler<'_> {
    fn formula(&self, expr: &Expr) -> Formula {
        let own = [reserved::WORKFLOW_PRINCIPAL, reserved::WORKFLOW_EVENT].map(Id::new);
        self.formulas.compile(self.names.iter().copied().chain(own), expr)
    }

    fn step(&self, position: usize, def: &StepDef) -> StepCode {
        let (single, named) = def.single_and_named();
        let named = named.into_iter().flat_map(Entries::iter);
        let mut equalities = Vec::new();
        if let StepDef::WaitEvent { r#where: Some(condition), .. } = def {
            equalities.extend(condition.conjuncts().into_iter().filter_map(|it| self.equality(it)));
        }
        StepCode {
            position,
            single: single.map(|expr| self.formula(expr)),
            named: named.map(|(id, expr)| (*id, self.formula(expr))).collect(),
            equalities,
        }
    }

    fn equality(&self, condition: &Expr) -> Option<Equality> {
        let Expr::Binary { operator: BinaryOperator::Eq, left, right } = condition else {
            return None;
        };
        let event = Id::new(reserved::WORKFLOW_EVENT);
        let (of_event, of_instance) =
            if left.refers_to(event) { (left, right) } else { (right, left) };
        let mut reads_event_alone = true;
        of_event.for_each_ref(|id| reads_event_alone &= *id == event);
        (reads_event_alone && !of_instance.refers_to(event)).then(|| Equality {
            of_event: self.formula(of_event),
            of_instance: self.formula(of_instance),
        })
    }
}
