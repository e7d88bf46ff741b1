//! JSON that knows its depth. A chain such as `a + b + c` deepens without the parser recursing, so
//! it is the result that has to be measured.

use serde_json::{Map, Value};

pub(super) struct Tree {
    pub value: Value,
    /// How deep its arrays and objects nest.
    pub depth: usize,
}

impl Tree {
    pub(super) fn scalar(value: impl Into<Value>) -> Self {
        Self { value: value.into(), depth: 0 }
    }

    pub(super) fn array(items: Vec<Self>) -> Self {
        let depth = 1 + items.iter().map(|item| item.depth).max().unwrap_or(0);
        Self { value: items.into_iter().map(|item| item.value).collect(), depth }
    }

    pub(super) fn object<K: Into<String>>(members: impl IntoIterator<Item = (K, Self)>) -> Self {
        let (mut object, mut depth) = (Map::new(), 1);
        for (key, member) in members {
            depth = depth.max(1 + member.depth);
            object.insert(key.into(), member.value);
        }
        Self { value: object.into(), depth }
    }

    pub(super) fn tagged(
        kind: &str,
        members: impl IntoIterator<Item = (&'static str, Self)>,
    ) -> Self {
        Self::object([("kind", Self::scalar(kind))].into_iter().chain(members))
    }
}
