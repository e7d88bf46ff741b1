//! Which methods may change the committed graph or a file.

/// Transactions and authorities live in memory, so staging a change and trying it count as reading.
const READING: &[&str] = &[
    "authority/",
    "graph/compile",
    "graph/diff",
    "graph/document",
    "graph/history",
    "graph/open",
    "graph/validate",
    "query/",
    "rpc.discover",
    "transaction/apply",
    "transaction/begin",
    "transaction/rollback",
];

/// A method writes unless it is listed, so one that is forgotten is withheld from read-only
/// clients.
pub fn writes(method: &str) -> bool {
    !READING
        .iter()
        .any(|&listed| method == listed || listed.ends_with('/') && method.starts_with(listed))
}
