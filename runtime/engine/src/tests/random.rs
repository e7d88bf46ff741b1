//! Small applications that lean on every shortcut, over so few values that they keep colliding.

use fastrand::Rng;

use super::support::*;

pub(super) const ACTIONS: usize = 8;

pub(super) struct Author {
    pub random: Rng,
    /// The scopes that hold a record.
    members: Vec<String>,
    derived: usize,
    /// How many derived collections there are so far.
    views: usize,
    has_argument: bool,
}

macro_rules! one_of {
    ($author:ident: $($weight:literal => $choice:expr,)*) => {'chosen: {
        let mut lot = $author.random.i32(0..0 $(+ $weight)*);
        $(
            lot -= $weight;
            if lot < 0 {
                let chosen = $choice;
                break 'chosen chosen;
            }
        )*
        unreachable!()
    }};
}

impl Author {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            random: Rng::with_seed(seed),
            members: Vec::new(),
            derived: 0,
            views: 0,
            has_argument: false,
        }
    }

    pub(super) fn application(&mut self) -> Ir {
        let mut ir = Ir::new()
            .named("lookup", each("find", get("rows"), "r", op(get("r.id"), "eq", get("x"))));
        for derived in 0..3 {
            ir = ir.derived(&format!("v{derived}"), self.list(2));
            self.views += 1;
            let derivation =
                one_of!(self: 4 => self.number(3), 1 => self.list(2), 1 => self.condition(3),);
            ir = ir.derived(&format!("d{derived}"), derivation);
            self.derived += 1;
        }
        for _ in 0..self.random.usize(0..4) {
            let entity = one_of!(self: 2 => Some("row"), 1 => Some("part"), 2 => None,);
            ir = ir.constraint(entity, self.within(entity.as_slice(), Self::lenient_rule));
        }
        for _ in 0..self.random.usize(0..3) {
            let entity = one_of!(self: 2 => "row", 1 => "part",);
            ir = ir.transition(entity, self.within(&["old", "new"], Self::lenient_rule));
        }
        self.has_argument = true;
        for action in 0..ACTIONS {
            let operations: Vec<_> =
                (0..self.random.usize(1..4)).map(|_| self.operation(action)).collect();
            let guards = one_of!(self: 3 => vec![], 1 => vec![self.lenient_rule()],);
            ir = ir.action(
                &format!("a{action}"),
                json!({"operations": operations, "preconditions": guards}),
            );
        }
        ir
    }

    pub(super) fn row(&mut self) -> Json {
        let parts: Vec<_> =
            self.ids(5).into_iter().map(|id| json!({"id": id, "n": self.n()})).collect();
        one_of!(self: 40 => json!({"id": self.id(), "n": self.n(), "parts": parts}), 1 => json!({}), 1 => json!(3),)
    }

    pub(super) fn rows(&mut self) -> Json {
        let ids = self.ids(6);
        let row = |id: Json| {
            let mut row = self.row();
            if let Some(own) = row.get_mut("id") {
                *own = id;
            }
            row
        };
        ids.into_iter().map(row).collect()
    }

    /// Fewer than `bound`. They seldom repeat, since no write to a row with a twin commits.
    fn ids(&mut self, bound: usize) -> Vec<Json> {
        let mut ids: Vec<_> = (0..self.random.usize(0..bound)).map(|_| self.id()).collect();
        if self.random.u8(0..8) > 0 {
            let mut seen = std::collections::HashSet::new();
            ids.retain(|id| seen.insert(id.clone()));
        }
        ids
    }

    fn id(&mut self) -> Json {
        self.random.char('a'..='f').to_string().into()
    }

    fn n(&mut self) -> Json {
        one_of!(self: 30 => self.random.i8(-1..4).into(), 1 => 0.1.into(), 1 => 9e15.into(), 1 => Json::Null,)
    }

    fn within<T>(&mut self, scopes: &[&str], write: impl FnOnce(&mut Self) -> T) -> T {
        self.members.extend(scopes.iter().map(|scope| scope.to_string()));
        let written = write(self);
        self.members.truncate(self.members.len() - scopes.len());
        written
    }

    fn over(&mut self, kind: &str, depth: u32, body: fn(&mut Self, u32) -> Json) -> Json {
        let (source, scope) = (self.list(depth), format!("m{}", self.members.len()));
        each(kind, source, &scope, self.within(&[&scope], |author| body(author, depth)))
    }

    /// Mostly true, or few actions would commit.
    fn lenient_rule(&mut self) -> Json {
        op(self.condition(3), "or", self.condition(2))
    }

    fn member(&mut self) -> Json {
        match self.members.last() {
            Some(last) if self.random.u8(0..3) > 0 => get(last),
            Some(_) => get(&self.members[self.random.usize(..self.members.len())]),
            None if self.has_argument => get("x"),
            None => get("one"),
        }
    }

    fn key(&mut self) -> Json {
        one_of!(self: 6 => field(self.member(), "id"), 4 => lit(self.id()), 1 => get("one.id"), 1 => get("axiom_principal.id"),)
    }

    fn list(&mut self, depth: u32) -> Json {
        let deeper = depth.saturating_sub(1);
        if self.views > 0 && self.random.u8(0..6) == 0 {
            return get(&format!("v{}", self.random.usize(..self.views)));
        }
        if depth == 0 {
            return one_of!(self: 5 => get("rows"), 1 => get("spare"),);
        }
        one_of!(self:
            12 => self.list(0),
            6 => self.over("filter", deeper, Self::condition),
            1 => self.over("sort", deeper, Self::number),
            1 => call("coalesce", [field(self.member(), "parts"), lit(json!([]))]),
        )
    }

    fn number(&mut self, depth: u32) -> Json {
        let deeper = depth.saturating_sub(1);
        if depth == 0 {
            let derived = self.random.usize(0..=self.derived);
            let state =
                if derived == self.derived { "limit".into() } else { format!("d{derived}") };
            return one_of!(self: 12 => field(self.member(), "n"), 8 => lit(self.n()), 6 => get(&state),);
        }
        one_of!(self:
            12 => self.number(0),
            10 => call("count", [self.list(depth)]),
            3 => call("count", [self.over("group", deeper, Self::number)]),
            6 => call("sum", [self.over("map", deeper, Self::number)]),
            4 => field(self.over("find", deeper, Self::condition), "n"),
            2 => field(use_of("lookup", self.key()), "n"),
            4 => op(self.number(deeper), "add", self.number(deeper)),
            1 => call("length", [call("uuid", [])]),
        )
    }

    fn condition(&mut self, depth: u32) -> Json {
        let deeper = depth.saturating_sub(1);
        let equality = one_of!(self: 1 => "eq", 1 => "neq",);
        if depth == 0 {
            return one_of!(self:
                3 => op(field(self.member(), "id"), equality, self.key()),
                1 => op(self.number(0), equality, field(self.member(), "n")),
                2 => op(self.number(0), "lte", self.number(0)),
                1 => op(call("concat", [field(self.member(), "id"), lit("!")]), equality, call("concat", [self.key(), lit("!")])),
                1 => op(op(field(self.member(), "n"), "add", self.number(0)), equality, self.number(0)),
            );
        }
        one_of!(self:
            4 => self.condition(0),
            3 => op(self.number(depth), "lte", self.number(0)),
            1 => not(self.condition(deeper)),
            1 => call("contains", [self.list(deeper), self.member()]),
            1 => call("contains", [self.over("map", deeper, Self::number), self.number(0)]),
            2 => op(self.condition(deeper), "and", self.condition(deeper)),
            2 => op(self.condition(deeper), "or", self.condition(deeper)),
            2 => self.over("every", deeper, Self::condition),
            2 => self.over("some", deeper, Self::condition),
        )
    }

    fn item(&mut self, collection: Json) -> Json {
        one_of!(self: 3 => by_id(collection, self.key()), 1 => at(collection, lit(self.random.i8(-1..4))),)
    }

    fn parts(&mut self, row: Json) -> Json {
        part(one_of!(self: 3 => row, 1 => whole("one"),), "parts")
    }

    fn operation(&mut self, action: usize) -> Json {
        let state = one_of!(self: 5 => whole("rows"), 1 => whole("spare"),);
        let row = self.item(state.clone());
        one_of!(self:
            10 => json!({"kind": "insert", "target": state, "value": get("x"), "position": one_of!(self: 1 => "start", 2 => "end",)}),
            10 => remove(row),
            8 => set(part(row, "n"), self.number(1)),
            3 => set(part(row, "id"), self.key()),
            3 => set(row, get("x")),
            6 => json!({"kind": "insert", "target": self.parts(row), "value": object([("id", self.key())]), "position": one_of!(self: 1 => "start", 2 => "end",)}),
            1 => set(self.parts(row), field(self.member(), "parts")),
            2 => remove(self.item(part(whole("one"), "parts"))),
            2 => remove(self.item(part(row, "parts"))),
            2 => set(part(self.item(part(row, "parts")), "n"), self.number(0)),
            4 => set(state, self.list(2)),
            1 => set(state, self.member()),
            4 => set(whole("limit"), self.number(2)),
            3 => set(whole("one"), self.member()),
            3 => if action == 0 { set(state, lit(self.rows())) } else { invoke(&format!("a{}", self.random.usize(..action))) },
            3 => {
                let (collection, body) = (self.list(1), self.within(&["each"], |author| author.operation(0)));
                json!({"kind": "for-each", "collection": collection, "scopeId": "each", "operations": [body]})
            },
        )
    }
}
