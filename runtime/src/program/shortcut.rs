//! Finds the expressions whose cost need not follow the number of rows: searches by one field, and totals.

use axiom_schema::graph::{BinaryOperator, Expr, Function};
use indexmap::IndexSet;
use smol_str::SmolStr;

use super::lower_expression::Lowering;
use super::{Code, Each, EachKind, Probe};

/// How many stages of derived collections a tally follows back to a stored state.
const MAX_DERIVED_STAGES: usize = 32;

/// The indexes and tallies that a program may ask for. The engine builds each on first use.
#[derive(Default)]
pub(crate) struct Shortcuts {
    pub are_taken: bool,
    /// A stored state and a field of its rows.
    pub indexes: IndexSet<(usize, SmolStr)>,
    /// The stored state whose rows each tally adds up.
    pub tallies: Vec<usize>,
}

impl Lowering<'_> {
    pub(super) fn index(&mut self, state: usize, field: &SmolStr) -> Option<usize> {
        self.shortcuts.are_taken.then(|| self.shortcuts.indexes.insert_full((state, field.clone())).0)
    }

    /// A probe for a search of a stored state, whose member is the next local.
    pub(super) fn probe(&mut self, each: &Each) -> Option<Probe> {
        let Code::Stored(state) = each.source else { return None };
        let ignored_verdict = match each.kind {
            EachKind::Filter | EachKind::Find | EachKind::Some => false,
            EachKind::Every => true,
            _ => return None,
        };
        let (field, mut key_path) = self.deciding_comparison(&each.body, ignored_verdict)?;
        key_path.reverse();
        Some(Probe { index: self.index(state, field)?, key_path })
    }

    /// A comparison of the member's field with a key, such that `predicate` gives `verdict`, and neither fails nor
    /// draws, whenever the two differ. Returns the field, and the way to the key, last step first.
    fn deciding_comparison<'c>(&self, predicate: &'c Code, verdict: bool) -> Option<(&'c SmolStr, Vec<usize>)> {
        use BinaryOperator::{And, Eq, Neq, Or};
        let is_member = |code: &Code| matches!(code, Code::Local(slot) if *slot == self.scope.len());
        let below = |operand: usize, code, verdict| {
            let (field, mut path) = self.deciding_comparison(code, verdict)?;
            path.push(operand);
            Some((field, path))
        };
        match (predicate, verdict) {
            (Code::Not(operand), _) => below(0, operand, !verdict),
            (Code::Binary(And, sides), false) | (Code::Binary(Or, sides), true) => {
                below(0, &sides[0], verdict).or_else(|| below(1, &sides[1], verdict).filter(|_| is_inert(&sides[0])))
            }
            (Code::Binary(Eq, sides), false) | (Code::Binary(Neq, sides), true) => (0..2).find_map(|key_side| {
                let (Code::Field(source, field), key) = (&sides[1 - key_side], &sides[key_side]) else { return None };
                let is_usable = is_member(source) && !key.has(&is_member) && !self.purity.of_code(key).draws;
                is_usable.then(|| (field, vec![key_side]))
            }),
            _ => None,
        }
    }

    /// Makes a tally of a `count`, `sum`, `every` or `some` that depends on state alone.
    pub(super) fn tally(&mut self, code: Code) -> Code {
        let mut members = match &code {
            Code::Call(Function::Count | Function::Sum, arguments) => match &arguments[..] {
                // The length of a state is known without one.
                [Code::Stored(_)] if matches!(code, Code::Call(Function::Count, _)) => return code,
                [Code::Each(groups)] if groups.kind == EachKind::Group => match code {
                    Code::Call(Function::Count, _) => &groups.source,
                    _ => return code,
                },
                [members] => members,
                _ => return code,
            },
            Code::Each(each) if matches!(each.kind, EachKind::Every | EachKind::Some) => &each.source,
            _ => return code,
        };
        while let Code::Each(stage) = members
            && matches!(stage.kind, EachKind::Filter | EachKind::Map)
        {
            members = &stage.source;
        }
        let (Code::Stored(state) | Code::Derived(state)) = *members else { return code };
        let Some(state) = self.origin(state) else { return code };
        let is_outer_local = |code: &Code| matches!(code, Code::Local(slot) if *slot < self.scope.len());
        if !self.shortcuts.are_taken || code.has(&is_outer_local) || self.purity.of_code(&code).is_volatile() {
            return code;
        }
        self.shortcuts.tallies.push(state);
        Code::Tally(self.shortcuts.tallies.len() - 1, Box::new(code))
    }

    /// The stored state that this one is, or that it is derived from by filters and maps alone.
    fn origin(&self, state: usize) -> Option<usize> {
        let Some(mut members) = self.ir.states[state].derivation.as_ref() else { return Some(state) };
        for _ in 0..MAX_DERIVED_STAGES {
            members = match members {
                Expr::Filter(stage) => &stage.source,
                Expr::Map { source, .. } => source,
                Expr::Ref { target_id } => {
                    let state = *self.names.states.get(target_id.as_str())?;
                    let Some(derivation) = &self.ir.states[state].derivation else { return Some(state) };
                    derivation
                }
                _ => return None,
            };
        }
        None
    }
}

/// Whether skipping the code can make no difference, because it neither fails nor draws.
fn is_inert(code: &Code) -> bool {
    !code.has(&|part| match part {
        Code::Call(function, _) => matches!(function, Function::Count | Function::Sum | Function::Now | Function::Uuid),
        Code::Derived(_) | Code::Each(_) | Code::Flatten(_) | Code::Use(..) | Code::Failure(..) => true,
        _ => false,
    })
}
