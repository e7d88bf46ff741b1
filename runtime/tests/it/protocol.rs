use axiom_runtime::Value;
use axiom_schema::protocol::{Request, SnapshotRequest};

use crate::support::json;

#[test]
fn a_malformed_request_is_refused_with_its_cause() {
    let v1 = "axiom.protocol.v1";
    for (request, cause) in [
        (json!([]), "a request object"),
        (json!({"kind": "snapshot"}), "protocol"),
        (json!({"kind": "snapshot", "protocol": "axiom.protocol.v2"}), v1),
        (json!({"kind": "delete", "protocol": v1}), "delete"),
        (json!({"kind": "invoke", "protocol": v1}), "actionId"),
        (json!({"kind": "snapshot", "protocol": v1, "sinceRevision": "1"}), "sinceRevision"),
        (json!({"kind": "snapshot", "protocol": v1, "sinceRevision": 1.5}), "sinceRevision"),
        (
            json!({"kind": "snapshot", "protocol": v1, "sinceRevision": 1_u64 << 53}),
            "sinceRevision",
        ),
    ] {
        let refusal = &Request::<Value>::parse(&request.to_string()).unwrap_err().diagnostics[0];
        assert!(
            refusal.code == "MALFORMED_REQUEST" && refusal.message.contains(cause),
            "{request}: {refusal:?}"
        );
    }
    let request = json!({"kind": "snapshot", "protocol": v1, "sinceRevision": 2.0, "credential": null, "other": 1});
    let parsed = Request::<Value>::parse(&request.to_string());
    assert!(matches!(
        parsed,
        Ok(Request::Snapshot(SnapshotRequest { since_revision: Some(2), credential: None }))
    ));
}
