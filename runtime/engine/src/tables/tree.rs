//! A B+ tree that is cheap to clone, and whose order is given by each caller.
//!
//! The ordered sets of the standard library and of `imbl` want `Ord`, so each item would have to
//! carry its sort keys, at several times the memory. Nor can `imbl` build a dense tree in one pass.

use std::cmp::Ordering;
use std::sync::Arc;

/// The most items or children in a node. Unit tests use few, so that small trees are deep.
const WIDTH: usize = if cfg!(test) { 4 } else { 64 };

#[derive(Clone)]
pub(crate) struct Tree<T>(Arc<Node<T>>);

#[derive(Clone)]
enum Node<T> {
    Leaf(Vec<T>),
    /// Each child but the first has an item beside it that is after all of the earlier children and
    /// not after any of its own. That item may have been removed since.
    Branch(Vec<(T, Arc<Node<T>>)>),
}

/// Gives the items from some place onward. It keeps the tree as it was when it was made.
pub(crate) struct Cursor<T>(Vec<(Arc<Node<T>>, usize)>);

impl<T: Clone> Tree<T> {
    pub(crate) fn from_sorted(mut items: Vec<T>) -> Self {
        let mut level = Vec::with_capacity(items.len().div_ceil(WIDTH));
        while !items.is_empty() {
            let leaf = items.drain((items.len() - 1) / WIDTH * WIDTH..).collect::<Vec<_>>();
            level.push((leaf[0].clone(), Arc::new(Node::Leaf(leaf))));
        }
        drop(items);
        level.reverse();
        while level.len() > 1 {
            let branch = |children: &[(T, _)]| {
                (children[0].0.clone(), Arc::new(Node::Branch(children.to_vec())))
            };
            level = level.chunks(WIDTH).map(branch).collect();
        }
        level.pop().map_or_else(Self::empty, |(_, root)| Self(root))
    }

    fn empty() -> Self {
        Self(Arc::new(Node::Leaf(Vec::new())))
    }

    /// Adds an item, or replaces the one in its place. `compare` says how another item stands to
    /// it.
    pub(crate) fn put(&mut self, item: T, compare: &mut impl FnMut(&T) -> Ordering) {
        if let Some(sibling) = Arc::make_mut(&mut self.0).put(item, compare) {
            let first = (sibling.0.clone(), Arc::clone(&self.0));
            self.0 = Arc::new(Node::Branch(vec![first, sibling]));
        }
    }

    /// Removes the item for which `compare` gives `Equal`. Nodes that are left sparse are not
    /// joined, and only empty ones go.
    pub(crate) fn remove(&mut self, compare: &mut impl FnMut(&T) -> Ordering) {
        if Arc::make_mut(&mut self.0).remove(compare) {
            *self = Self::empty();
        }
    }

    /// Starts at the first item that is not before what is sought.
    pub(crate) fn seek(&self, mut is_before: impl FnMut(&T) -> bool) -> Cursor<T> {
        let (mut path, mut node) = (Vec::with_capacity(6), &self.0);
        loop {
            match &**node {
                Node::Leaf(items) => {
                    path.push((Arc::clone(node), items.partition_point(&mut is_before)));
                    return Cursor(path);
                }
                Node::Branch(children) => {
                    let child = children[1..].partition_point(|(least, _)| is_before(least));
                    path.push((Arc::clone(node), child + 1));
                    node = &children[child].1;
                }
            }
        }
    }
}

impl<T: Clone> Node<T> {
    /// Returns the upper half of the node, if it had to be split.
    fn put(&mut self, item: T, compare: &mut impl FnMut(&T) -> Ordering) -> Option<(T, Arc<Self>)> {
        match self {
            Self::Leaf(items) => {
                let position = match items.binary_search_by(compare) {
                    Ok(position) => {
                        items[position] = item;
                        return None;
                    }
                    Err(position) => position,
                };
                let upper = insert_or_split(items, position, item)?;
                Some((upper[0].clone(), Arc::new(Self::Leaf(upper))))
            }
            Self::Branch(children) => {
                let child = child_for(children, compare);
                let sibling = Arc::make_mut(&mut children[child].1).put(item, compare)?;
                let upper = insert_or_split(children, child + 1, sibling)?;
                Some((upper[0].0.clone(), Arc::new(Self::Branch(upper))))
            }
        }
    }

    /// Says whether the node is left empty.
    fn remove(&mut self, compare: &mut impl FnMut(&T) -> Ordering) -> bool {
        match self {
            Self::Leaf(items) => {
                if let Ok(position) = items.binary_search_by(compare) {
                    items.remove(position);
                    items.shrink_to(2 * items.len());
                }
                items.is_empty()
            }
            Self::Branch(children) => {
                let child = child_for(children, compare);
                if Arc::make_mut(&mut children[child].1).remove(compare) {
                    children.remove(child);
                }
                children.is_empty()
            }
        }
    }
}

fn child_for<T, N>(children: &[(T, N)], compare: &mut impl FnMut(&T) -> Ordering) -> usize {
    children[1..].partition_point(|(least, _)| compare(least).is_le())
}

/// Returns the upper half if there are too many now. A vector that doubled would waste up to half
/// of an index's memory, so these grow by a little.
fn insert_or_split<T>(items: &mut Vec<T>, position: usize, item: T) -> Option<Vec<T>> {
    if items.len() == items.capacity() {
        items.reserve_exact(WIDTH / 8 + 1);
    }
    items.insert(position, item);
    if items.len() <= WIDTH {
        return None;
    }
    let upper = items.split_off(items.len() / 2);
    items.shrink_to_fit();
    Some(upper)
}

impl<T> Cursor<T> {
    /// Some of the items that come next, and perhaps none.
    pub(crate) fn ahead(&self) -> &[T] {
        match self.0.last().map(|(node, next)| (&**node, *next)) {
            Some((Node::Leaf(items), next)) => items.get(next..).unwrap_or_default(),
            _ => &[],
        }
    }
}

impl<T: Clone> Iterator for Cursor<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        loop {
            let (node, next) = self.0.last_mut()?;
            let position = std::mem::replace(next, *next + 1);
            match &**node {
                Node::Leaf(items) if position < items.len() => {
                    return Some(items[position].clone());
                }
                Node::Branch(children) if position < children.len() => {
                    let child = Arc::clone(&children[position].1);
                    self.0.push((child, 0));
                }
                _ => _ = self.0.pop(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn each_clone_behaves_as_an_ordered_map_of_its_own() {
        for seed in 0..30 {
            let mut random = fastrand::Rng::with_seed(seed);
            let keys = [6, 200][seed as usize % 2];
            let model: BTreeMap<u16, u32> = (0..random.u16(..keys)).map(|key| (key, 0)).collect();
            let mut trees = vec![(Tree::from_sorted(model.clone().into_iter().collect()), model)];
            for value in 0..1500 {
                let chosen = random.usize(..trees.len());
                let (tree, model) = &mut trees[chosen];
                let key = random.u16(..keys);
                // Removals prevail in the second half, so that whole branches go.
                if random.u8(..10) < if value < 750 { 3 } else { 9 } {
                    tree.remove(&mut |item| item.0.cmp(&key));
                    model.remove(&key);
                } else {
                    tree.put((key, value), &mut |item| item.0.cmp(&key));
                    model.insert(key, value);
                }
                let from = random.u16(..keys);
                let expected = model.range(from..).map(|(key, value)| (*key, *value));
                assert!(tree.seek(|item| item.0 < from).eq(expected), "seed {seed}");
                if random.u16(..400) == 0 {
                    trees.push(trees[chosen].clone());
                }
            }
        }
    }
}
