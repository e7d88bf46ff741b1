//! Which expressions can give another value while no state changes.

use axiom_schema::graph::{Expr, Function};
use axiom_schema::ir::ServerIr;
use axiom_schema::reserved;

use super::{Code, Names};

#[derive(Clone, Copy, Default)]
pub(super) struct Impurity {
    /// It matters how often and in what order this is evaluated: it reaches `now`, `uuid` or a
    /// cycle.
    pub draws: bool,
    pub reads_principal: bool,
}

impl Impurity {
    pub(super) fn is_volatile(self) -> bool {
        self.draws || self.reads_principal
    }

    fn or(self, other: Self) -> Self {
        Self {
            draws: self.draws || other.draws,
            reads_principal: self.reads_principal || other.reads_principal,
        }
    }
}

/// The impurity of every state, then of every named expression.
pub(super) struct Purity {
    nodes: Vec<Impurity>,
    state_count: usize,
}

impl Purity {
    /// A scope that shadows a state is taken for the state. That is safe, since it can only make a
    /// node seem less pure than it is.
    pub(super) fn of(ir: &ServerIr, names: &Names) -> Self {
        let state_count = ir.states.len();
        let named = ir.expression_defs.iter().flat_map(|definitions| definitions.values());
        let bodies: Vec<_> = (ir.states.iter().map(|state| state.derivation.as_ref()))
            .chain(named.map(|definition| Some(&definition.expression)))
            .collect();
        let mut nodes = vec![Impurity::default(); bodies.len()];
        let mut users = vec![Vec::new(); bodies.len()];
        let mut unsettled_uses = vec![0_usize; bodies.len()];
        for (user, body) in bodies.iter().enumerate() {
            let Some(body) = body else { continue };
            body.for_each(&mut |expr| {
                let used = match expr {
                    Expr::Call { function: Function::Now | Function::Uuid, .. } => {
                        return nodes[user].draws = true;
                    }
                    Expr::Ref { target_id } => {
                        nodes[user].reads_principal |= target_id.as_str() == reserved::PRINCIPAL;
                        names.states.get(target_id.as_str()).copied()
                    }
                    Expr::ExpressionRef { expression_id, .. } => {
                        names.definitions.get(expression_id).map(|position| state_count + position)
                    }
                    _ => None,
                };
                if let Some(used) = used {
                    users[used].push(user);
                    unsettled_uses[user] += 1;
                }
            });
        }
        let mut settled: Vec<_> =
            (0..nodes.len()).filter(|&node| unsettled_uses[node] == 0).collect();
        while let Some(used) = settled.pop() {
            for &user in &users[used] {
                nodes[user] = nodes[user].or(nodes[used]);
                unsettled_uses[user] -= 1;
                if unsettled_uses[user] == 0 {
                    settled.push(user);
                }
            }
        }
        // What never settled is on a cycle, or uses one.
        for (node, uses) in nodes.iter_mut().zip(unsettled_uses) {
            node.draws |= uses > 0;
        }
        Self { nodes, state_count }
    }

    pub(super) fn of_state(&self, position: usize) -> Impurity {
        self.nodes[position]
    }

    pub(super) fn of_code(&self, code: &Code) -> Impurity {
        let own = match code {
            Code::Call(Function::Now | Function::Uuid, _) => {
                Impurity { draws: true, reads_principal: false }
            }
            Code::Principal => Impurity { draws: false, reads_principal: true },
            Code::Derived(state) => self.nodes[*state],
            Code::Use(definition, _) => self.nodes[self.state_count + definition],
            _ => Impurity::default(),
        };
        code.operands().fold(own, |all, operand| all.or(self.of_code(operand)))
    }
}
