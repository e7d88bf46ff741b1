//! A migration of many rows, beside an export and an import of them.

pub(crate) fn run(_sizes: &[usize]) {}
