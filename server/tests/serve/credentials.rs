//! Where a credential counts, and what the log says of one that is refused.

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, client::IntoClientRequest};

use crate::deployed::{deploy, token};
use crate::support::*;

const BASIC: &str = "Basic cHJveHk6cGFzc3dvcmQ=";
const REFUSED: &str = "AUTHENTICATION_FAILED";
const DIFFERENT: &str = "MALFORMED_REQUEST";

fn example(graph: &str, policies: &str) -> (Folder, Server) {
    let folder = Folder::with(graph);
    folder.write("app.policies.json", policies);
    deploy(&folder, json!({}));
    let server = Server::deployed(&folder, &[]);
    (folder, server)
}

fn board() -> (Folder, Server) {
    example(
        include_str!("../../../fixtures/live-board.axiom.json"),
        include_str!("../../../fixtures/live-board.policies.json"),
    )
}

fn bearer(name: &str) -> String {
    format!("Bearer {}", token(name))
}

fn posting(credential: &str) -> Value {
    invocation(credential, "action_post", json!({"param_post_text": "Hello"}))
}

fn author(answer: &Value) -> &Value {
    &answer["changes"]["state_notes"].as_array().unwrap().last().unwrap()["field_note_author"]
}

fn answer(request: RequestBuilder, authorizations: &[&str]) -> Value {
    let request = authorizations
        .iter()
        .fold(request, |request, value| request.header("authorization", *value));
    status_and_json(request.send().unwrap()).1
}

#[test]
fn the_header_counts_on_the_protocol_route_and_must_agree_with_the_body() {
    let (_folder, server) = board();
    let post = |in_body: &str, headers: &[&str]| {
        answer(server.post("/axiom").body(posting(in_body).to_string()), headers)
    };
    let (ann, shouted) = (bearer("ann"), format!("BEARER  {}", token("ann")));
    for accepted in [
        post("", &[&ann]),
        post("", &[&ann, &shouted]),
        post(&token("ann"), &[&ann]),
        post(&token("ann"), &[BASIC]),
    ] {
        assert_eq!(author(&accepted), "user-ann");
    }
    assert_eq!(code(&post(&token("root"), &[&ann])), DIFFERENT);
    assert_eq!(code(&post(&token("ann"), &["Bearer"])), DIFFERENT);
    let snapshot =
        server.post("/axiom").body(json!({"protocol": PROTOCOL, "kind": "snapshot"}).to_string());
    assert_eq!(answer(snapshot, &[&ann])["snapshot"]["revision"], 4);
}

#[test]
fn no_route_takes_a_wrong_header_for_none_or_chooses_between_two() {
    let (_folder, board) = board();
    let (_folder, expenses) = example(
        include_str!("../../../fixtures/expenses.axiom.json"),
        include_str!("../../../fixtures/expenses.policies.json"),
    );
    let (download, stream) =
        (|| expenses.get("/axiom/blob/storage_receipts/key"), || board.get("/notes"));
    let routes: [&dyn Fn() -> RequestBuilder; _] = [
        &|| board.post("/axiom").body(posting("").to_string()),
        &|| expenses.post("/axiom/blob/storage_receipts"),
        &|| expenses.post("/expenses"),
        &download,
        &stream,
    ];
    for route in routes {
        for wrong in ["Bearer unknown", "Bearer", "nonsense", BASIC] {
            assert_eq!(code(&answer(route(), &[wrong])), REFUSED, "{wrong}");
        }
        assert_eq!(code(&answer(route(), &[&bearer("ann"), "Bearer other"])), DIFFERENT);
    }
    let cookie = format!("axiom_credential={}", token("ann"));
    for route in &routes[3..] {
        assert_eq!(code(&answer(route().header("cookie", &cookie), &["Bearer other"])), DIFFERENT);
        assert_eq!(
            code(&answer(route().header("cookie", format!("{cookie}; axiom_credential=x")), &[])),
            DIFFERENT
        );
        assert_eq!(code(&answer(route().header("cookie", "axiom_credential=%ff"), &[])), REFUSED);
    }
    assert_eq!(
        stream().header("cookie", &cookie).header("authorization", BASIC).send().unwrap().status(),
        200
    );
    assert_has(&board.log(), "the token is not one of the deployment's");
}

#[test]
fn a_message_on_a_socket_brings_no_other_credential_and_no_rounded_integer() {
    let (_folder, server) = board();
    let mut request =
        format!("{}/socket", server.url.replace("http", "ws")).into_client_request().unwrap();
    request.headers_mut().insert("authorization", bearer("ann").parse().unwrap());
    let (mut socket, _) = tungstenite::client(request, server.raw("")).unwrap();
    let mut ask = |request: Value| {
        socket.send(request.to_string().into()).unwrap();
        let texts =
            std::iter::repeat_with(|| socket.read().unwrap()).filter(|message| message.is_text());
        texts
            .map(|text| parse(text.to_text().unwrap()))
            .find(|frame| frame["kind"] != "changes")
            .unwrap()
    };
    assert_has(&ask(posting(&token("root"))).to_string(), "two credentials that differ");
    assert_has(
        &ask(invocation("", "action_post", json!({"param_post_text": (1_u64 << 53) + 1})))
            .to_string(),
        "as text",
    );
    assert_eq!(
        [ask(posting("")), ask(posting(&token("ann")))].map(|answer| answer["revision"].clone()),
        [1, 2]
    );
}

#[test]
fn the_log_names_each_cause_of_a_refused_token_but_not_each_refusal() {
    let (folder, secret) = (Folder::with(STARTER), "a secret of more than thirty-two bytes");
    let authentication = json!({"provider": "jwt", "algorithm": "HS256", "key": {"env": "SECRET"}, "issuer": "us",
        "audience": "tasks", "claims": {"field_user_id": "sub", "field_user_role": "role"}});
    deploy(&folder, json!({"authentication": authentication}));
    let server = Server::deployed(&folder, &[("SECRET", secret)]);
    let signed = |algorithm, secret: &str, claim: &str, value: Value| {
        let mut claims = json!({"iss": "us", "aud": "tasks", "sub": "PRIVATE", "role": "member", "exp": 1_u64 << 40});
        claims[claim] = value;
        jsonwebtoken::encode(
            &Header::new(algorithm),
            &claims,
            &EncodingKey::from_secret(secret.as_bytes()).unwrap(),
        )
        .unwrap()
    };
    for (token, cause) in [
        (signed(Algorithm::HS256, secret, "iss", json!("PRIVATE")), "another issuer"),
        (signed(Algorithm::HS256, secret, "aud", json!("PRIVATE")), "another audience"),
        (signed(Algorithm::HS256, secret, "exp", json!(1000)), "has expired"),
        (
            signed(Algorithm::HS256, secret, "role", json!("PRIVATE")),
            "principal/field_user_role should be",
        ),
        (signed(Algorithm::HS256, "another", "extra", json!(1)), "signature is wrong"),
        (signed(Algorithm::HS512, secret, "extra", json!(1)), "another algorithm"),
    ] {
        for _ in 0..20 {
            assert_eq!(code(&server.invoke(&token, "action_add_task", json!({}))), REFUSED);
        }
        let log = server.log();
        assert!((1..10).contains(&log.matches(cause).count()), "{cause}: {log}");
        assert!(!log.contains("PRIVATE") && !log.contains(&token), "{log}");
    }
}
