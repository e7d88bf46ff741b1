//! Finds the expressions whose cost need not follow the number of rows: searches by one key, and
//! totals.

use axiom_schema::graph::{BinaryOperator, Expr, Function, Origin};
use smol_str::SmolStr;

use super::lower_expression::Lowering;
use super::{Code, Each, EachKind, Probe, Via};

/// How many stages of derived collections a tally follows back to a stored state.
const MAX_DERIVED_STAGES: usize = 32;

/// An `==` or `!=` within the predicate of a search.
struct Comparison<'c> {
    member_key: &'c Code,
    key_side: usize,
    has_constant_key: bool,
    /// The way to it, last step first.
    path: Vec<usize>,
}

impl Lowering<'_> {
    pub(super) fn index(&mut self, state: usize, field: Option<&SmolStr>) -> Option<usize> {
        self.shortcuts
            .are_taken
            .then(|| self.shortcuts.indexes.insert_full((state, field.cloned())).0)
    }

    /// A lookup into a list that depends on state alone.
    fn lookup(&mut self, source: &Code) -> Option<Via> {
        if !self.shortcuts.are_taken || !self.is_closed(source) {
            return None;
        }
        self.shortcuts.lookups += 1;
        Some(Via::Lookup(self.shortcuts.lookups - 1))
    }

    /// Whether the code uses no local that is in scope here, and keeps its value while no state
    /// changes.
    fn is_closed(&self, code: &Code) -> bool {
        let is_outer_local =
            |code: &Code| matches!(code, Code::Local(slot) if *slot < self.scope.len());
        !code.has(&is_outer_local) && !self.purity.of_code(code).is_volatile()
    }

    /// Whether the code is the next local, which a search binds to each member.
    fn is_member(&self, code: &Code) -> bool {
        matches!(code, Code::Local(slot) if *slot == self.scope.len())
    }

    /// A probe for a search whose member is the next local. An index is preferred, since a write
    /// does not drop it.
    pub(super) fn probe(&mut self, each: &Each) -> Option<Probe> {
        let ignored_verdict = match each.kind {
            EachKind::Filter | EachKind::Find | EachKind::Some => false,
            EachKind::Every => true,
            _ => return None,
        };
        let is_plain = |code: &Code| {
            self.is_member(if let Code::Field(source, _) = code { source } else { code })
        };
        let (via, mut found) = if let Code::Stored(state) = each.source
            && let Some(found) = self.deciding_comparison(&each.body, ignored_verdict, &is_plain)
        {
            let field =
                if let Code::Field(_, field) = found.member_key { Some(field) } else { None };
            (Via::Index(self.index(state, field)?), found)
        } else {
            let is_computed =
                |code: &Code| code.has(&|part| self.is_member(part)) && self.is_closed(code);
            let found = self.deciding_comparison(&each.body, ignored_verdict, &is_computed)?;
            (self.lookup(&each.source)?, found)
        };
        found.path.reverse();
        Some(Probe { via, comparison_path: found.path, key_side: found.key_side })
    }

    /// A comparison of a key of the member with another key, such that `predicate` gives `verdict`,
    /// and neither fails nor draws, whenever the two differ.
    fn deciding_comparison<'c>(
        &self,
        predicate: &'c Code,
        verdict: bool,
        is_member_key: &dyn Fn(&Code) -> bool,
    ) -> Option<Comparison<'c>> {
        use BinaryOperator::{And, Eq, Neq, Or};
        let below = |operand: usize, code, verdict| {
            let mut found = self.deciding_comparison(code, verdict, is_member_key)?;
            found.path.push(operand);
            Some(found)
        };
        match (predicate, verdict) {
            (Code::Not(operand), _) => below(0, operand, !verdict),
            (Code::Binary(And, sides), false) | (Code::Binary(Or, sides), true) => {
                let first = below(0, &sides[0], verdict);
                if first.as_ref().is_some_and(|first| !first.has_constant_key)
                    || !is_inert(&sides[0])
                {
                    return first;
                }
                // A constant, as in `done == false`, seldom singles out few members.
                let second = below(1, &sides[1], verdict);
                if second.as_ref().is_some_and(|second| !second.has_constant_key) {
                    second
                } else {
                    first.or(second)
                }
            }
            (Code::Binary(Eq, sides), false) | (Code::Binary(Neq, sides), true) => {
                (0..2).find_map(|key_side| {
                    let (member_key, key) = (&sides[1 - key_side], &sides[key_side]);
                    let is_fixed =
                        !key.has(&|part| self.is_member(part)) && !self.purity.of_code(key).draws;
                    let has_constant_key = matches!(key, Code::Constant(_));
                    let found =
                        Comparison { member_key, key_side, has_constant_key, path: Vec::new() };
                    (is_fixed && is_member_key(member_key)).then_some(found)
                })
            }
            _ => None,
        }
    }

    /// A call of `contains`, which uses an index or a lookup if it can.
    pub(super) fn contains(&mut self, arguments: Vec<Code>) -> Code {
        let arguments: [Code; 2] = match arguments.try_into() {
            Ok(arguments) => arguments,
            Err(arguments) => return Code::Call(Function::Contains, arguments),
        };
        let via = match &arguments[0] {
            Code::Stored(state) => self.index(*state, None).map(Via::Index),
            source => self.lookup(source),
        };
        match via {
            Some(via) => Code::Contains(via, arguments.into()),
            None => Code::Call(Function::Contains, arguments.into()),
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
            Code::Each(each) if matches!(each.kind, EachKind::Every | EachKind::Some) => {
                &each.source
            }
            _ => return code,
        };
        while let Code::Each(stage) = members
            && matches!(stage.kind, EachKind::Filter | EachKind::Map)
        {
            members = &stage.source;
        }
        let (Code::Stored(state) | Code::Derived(state)) = *members else { return code };
        let Some(state) = self.origin(state) else { return code };
        if !self.shortcuts.are_taken || !self.is_closed(&code) {
            return code;
        }
        self.shortcuts.tallies.push(state);
        Code::Tally(self.shortcuts.tallies.len() - 1, Box::new(code))
    }

    /// The stored state that this one is, or that it is derived from by filters and maps alone.
    fn origin(&self, state: usize) -> Option<usize> {
        let Some(mut members) = self.ir.states[state].derivation.as_ref() else {
            return Some(state);
        };
        for _ in 0..MAX_DERIVED_STAGES {
            members = match members {
                Expr::Filter(stage) => &stage.source,
                Expr::Map { source, .. } => source,
                Expr::Ref { target_id } => {
                    let state = *self.names.states.get(target_id.as_str())?;
                    let Some(derivation) = &self.ir.states[state].derivation else {
                        return Some(state);
                    };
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
        Code::Call(function, _) => {
            matches!(function, Function::Count | Function::Sum | Function::Now | Function::Uuid)
                || function.origin() == Origin::Addition
        }
        Code::Derived(_) | Code::Each(_) | Code::Flatten(_) | Code::Use(..) | Code::Error(..) => {
            true
        }
        _ => false,
    })
}
