//! Migrating a store.
