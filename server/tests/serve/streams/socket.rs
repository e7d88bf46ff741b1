//! Invocations over a WebSocket.

use super::*;
use crate::deployed::{deploy, token};
use crate::peer;

fn posting(text: &str) -> Value {
    invocation("", "action_post", json!({"param_post_text": text}))
}

impl Socket {
    fn answer(&mut self) -> Value {
        std::iter::repeat_with(|| self.frame()).find(|frame| frame["kind"] != "changes").unwrap()
    }
}

#[test]
fn messages_run_in_order_as_the_caller_of_the_connection() {
    let (_folder, server) = serve(json!({}));
    let mut socket = Socket::of_ann(&server);
    for id in ["1", "2", "2", "3"] {
        let mut request = posting(id);
        request["requestId"] = id.into();
        socket.send(request);
    }
    let answers = [(); 4].map(|()| socket.answer());
    assert_eq!(answers.each_ref().map(|answer| &answer["revision"]), [1, 2, 2, 3]);
    assert_eq!((&answers[2]["requestId"], &answers[2]["replayed"]), (&json!("2"), &json!(true)));
    assert_eq!(server.snapshot("ann")["states"]["state_notes"][2]["field_note_author"], "user-ann");
}

#[test]
fn a_bad_message_is_refused_and_the_socket_goes_on() {
    let (_folder, server) = serve(json!({}));
    assert_eq!(server.get("/socket").bearer_auth("ann").send().unwrap().status(), 400);
    let mut socket = Socket::open(&server, &[("authorization", "Bearer root")]).unwrap();
    let event = json!({"protocol": PROTOCOL, "kind": "event", "eventId": "event_alert"});
    let unlisted = invocation("root", "action_ban", json!({"param_ban_user": "user-ann"}));
    for (message, refusal) in [
        ("{".into(), "MALFORMED_REQUEST"),
        (event.to_string(), "MALFORMED_REQUEST"),
        (unlisted.to_string(), "UNKNOWN_SERVER_ACTION"),
        (posting("").to_string(), "PRECONDITION_FAILED"),
    ] {
        socket.send(message);
        assert_eq!(code(&socket.answer()), refusal);
    }
    assert_eq!(server.snapshot("ann")["revision"], 0);
    socket.wire.send(Message::binary(vec![0])).unwrap();
    assert_eq!(socket.end(), "1003 MALFORMED_REQUEST");
}

#[test]
fn a_message_may_be_as_large_as_a_frame_and_no_larger() {
    let (_folder, server) = serve(json!({"maxFrameBytes": 512}));
    let mut socket = Socket::of_ann(&server);
    socket.send(format!("{:512}", posting("fits").to_string()));
    assert_eq!((&socket.frame()["ok"], texts(&socket.frame())), (&json!(true), vec!["fits"]));
    socket.send(format!("{:513}", posting("does not").to_string()));
    assert_eq!(socket.end(), "1009 FRAME_TOO_LARGE");
    assert_eq!(server.snapshot("ann")["revision"], 1);
}

#[test]
fn an_unsafe_call_that_may_have_arrived_closes_the_socket() {
    let folder = board(json!({}));
    let (mut graph, mut policies) = (parse(BOARD), parse(POLICIES));
    let nodes = &mut graph["nodes"];
    nodes["integration_meter"] = json!({"id": "integration_meter", "kind": "integration"});
    nodes["operation_charge"] = json!({"id": "operation_charge", "kind": "integration-operation", "mode": "query",
        "integrationId": "integration_meter", "resultType": {"kind": "primitive", "primitive": "string"}});
    let charge = json!({"kind": "integration-query", "operationId": "operation_charge", "bindAs": "receipt"});
    nodes["action_post"]["operations"].as_array_mut().unwrap().insert(0, charge);
    policies["outbound"] = json!([{"operationId": "operation_charge", "method": "post", "path": "/charge",
        "safety": "unsafe", "timeoutMs": 300_000}]);
    folder.write(GRAPH, graph.to_string());
    folder.write("app.policies.json", policies.to_string());
    let meter = json!({"provider": "httpClient", "origin": {"env": "METER"}, "allowLoopback": {"env": "YES"}});
    deploy(&folder, json!({"integrations": {"integration_meter": meter}}));
    let port = peer::listen(None, |_, mut line| _ = line.read(&mut [0]));
    let server = Server::deployed(
        &folder,
        &[("METER", &format!("http://127.0.0.1:{port}")), ("YES", "true")],
    );

    let mut socket =
        Socket::open(&server, &[("authorization", &format!("Bearer {}", token("ann")))]).unwrap();
    socket.frame();
    socket.send(posting("once"));
    assert_eq!(socket.end(), "1011 outbound_indeterminate");
}

#[test]
fn the_answer_to_a_message_has_the_result_of_its_action() {
    let (folder, mut graph) = (board(json!({})), parse(BOARD));
    graph["nodes"]["action_post"]["result"] = json!({"kind": "ref", "targetId": "param_post_text"});
    folder.write(GRAPH, graph.to_string());
    let server = Server::development(&folder);
    let mut socket = Socket::of_ann(&server);
    socket.send(posting("echo"));
    assert_eq!(socket.answer()["value"], "echo");
}
