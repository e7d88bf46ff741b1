//! Applies the operations of migrations to values.
