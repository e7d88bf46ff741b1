//! What a deployment says reaches the running server.

use serde_json::{Value, json};

use crate::deployed::*;
use crate::support::*;

fn add_task(server: &Server, credential: &str) -> Value {
    let request = invocation(credential, "action_add_task", json!({"param_add_title": "Ship"}));
    server.try_ask(&request).unwrap().1
}

#[test]
fn state_is_kept_where_the_file_says() {
    for (provider, tasks) in [("sqlite", 2), ("memory", 1)] {
        let folder = Folder::with(STARTER);
        deploy(&folder, json!({"persistence": {"provider": provider}}));
        let mut server = Server::deployed(&folder, &[]);
        assert_eq!(add_task(&server, &token("ann"))["ok"], true);
        assert_ne!(add_task(&server, "ann")["ok"], true);
        server.stop();
        assert!(!server.log().contains("development") && !server.log().contains(&token("ann")));
        let snapshot = Server::deployed(&folder, &[]).snapshot(&token("ann"));
        assert_eq!(snapshot["states"]["state_tasks"].as_array().unwrap().len(), tasks);
    }
}

#[test]
fn limits_and_origins_apply() {
    let folder = Folder::with(STARTER);
    let origins = json!(["https://one.example", {"env": "ORIGIN"}]);
    let authority = json!({"requiresPrincipal": false});
    deploy(
        &folder,
        json!({"allowedOrigins": origins, "limits": {"maxBodyBytes": 500}, "authority": authority}),
    );
    let server = Server::deployed(&folder, &[("ORIGIN", "https://two.example")]);
    assert_eq!(server.post("/axiom").body(" ".repeat(501)).send().unwrap().status(), 413);
    assert!(server.snapshot(&token("ann"))["states"]["state_tasks"].is_array());
    assert!(server.snapshot("")["states"]["state_tasks"].is_array());
    for (origin, is_allowed) in
        [("https://one.example", true), ("https://two.example", true), ("null", false)]
    {
        let answer = server.get("/healthz").header("origin", origin).send().unwrap();
        assert_eq!(
            answer.headers().contains_key("access-control-allow-origin"),
            is_allowed,
            "{origin}"
        );
    }
}

#[test]
fn only_a_live_signed_token_is_a_caller() {
    use jsonwebtoken::{EncodingKey, Header, encode, get_current_timestamp as now};
    const SECRET: &str = "0123456789abcdef0123456789abcdef";

    let folder = Folder::with(STARTER);
    folder.run(&["deployment", GRAPH]).exits(0);
    edit_deployment(&folder, |file| file["authentication"]["algorithm"] = json!("HS256"));
    let mut server = Server::deployed(&folder, &[("AXIOM_JWT_KEY", SECRET)]);
    let sign = |expiry: u64| {
        let claims = json!({"iss": "https://login.example.com", "aud": "tasks", "exp": expiry, "sub": "a", "role": "member"});
        encode(&Header::default(), &claims, &EncodingKey::from_secret(SECRET.as_bytes()).unwrap())
            .unwrap()
    };
    let live = sign(now() + 3600);
    let [_, claims, signature] = live.split('.').collect::<Vec<_>>()[..] else { panic!() };
    let unsigned = format!("eyJhbGciOiJub25lIn0.{claims}.");
    for refused in [sign(now() - 5), unsigned, String::new()] {
        assert_ne!(add_task(&server, &refused)["ok"], true);
    }
    assert_eq!(add_task(&server, &live)["revision"], 1);
    server.stop();
    assert!([SECRET, claims, signature].iter().all(|secret| !server.log().contains(secret)));
}
