//! Runs a Server IR. This crate never sees a graph.
