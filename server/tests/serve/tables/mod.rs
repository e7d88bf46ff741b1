//! Queries and live queries, in an application that has only tables.

mod channel;
mod fleet;
mod limits;
mod queries;

use std::net::TcpStream;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, HandshakeError, Message, WebSocket};

use crate::deployed::{deploy, token};
use crate::support::*;

/// `name.field`
fn get(path: &str) -> Value {
    let mut steps = path.split('.');
    let root = json!({"kind": "ref", "targetId": steps.next()});
    steps.fold(root, |source, id| json!({"kind": "field", "source": source, "fieldId": id}))
}

/// Notes that only their owner sees. `add` writes one and gives its id, `edit` changes its text,
/// `notes` lists them by rank, `texts` counts them by text, and `search` finds those whose text is
/// within a given one. `relabel` and `labels` use a table that no state declares.
fn graph() -> Value {
    let [text, number] =
        ["string", "number"].map(|it| json!({"kind": "primitive", "primitive": it}));
    let required = |id: &str| {
        let of = if id.ends_with("rank") { &number } else { &text };
        json!({"id": id, "valueType": of, "required": true})
    };
    let entity = |id, fields: &[&str]| {
        let declared: Value = fields.iter().map(|id| required(id)).collect();
        json!({"id": id, "kind": "entity", "identityFieldId": fields[0], "fields": declared})
    };
    let mut user = entity("user", &["field_user_id", "field_user_role"]);
    user["fields"][1]["valueType"] = json!({"kind": "enum", "values": ["member", "admin"]});
    let caller = "axiom_principal.field_user_id";
    let entries = [("id", "new_id"), ("owner", caller), ("rank", "new_rank"), ("text", "new_text")]
        .map(|(field, from)| json!({"fieldId": field, "value": get(from)}));
    let set = |id, entity, identity: &str, field: &str| {
        let (which, to) = (format!("{id}_id"), format!("{id}_text"));
        let row = json!({"kind": "provider-record", "sourceEntityId": entity, "identityFieldId": identity, "identityValue": get(&which)});
        json!({"id": id, "kind": "action", "parameters": [required(&which), required(&to)], "operations": [
            {"kind": "set", "target": {"kind": "field", "target": row, "fieldId": field}, "value": get(&to)}]})
    };
    let nodes = [
        user,
        entity("note", &["id", "owner", "rank", "text"]),
        entity("label", &["label_id", "label_text"]),
        json!({"id": "all_notes", "kind": "state", "authority": "server", "serverOnly": true, "table": true,
            "valueType": {"kind": "collection", "itemType": {"kind": "entity", "entityId": "note"}}}),
        json!({"id": "own_notes", "kind": "read-policy", "entityId": "note", "rowScopeId": "seen",
            "predicate": {"kind": "binary", "operator": "eq", "left": get("seen.owner"), "right": get(caller)}}),
        json!({"id": "notes", "kind": "query", "source": "note", "rowScopeId": "row", "sort": [{"key": get("row.rank")}]}),
        json!({"id": "texts", "kind": "query", "source": "note", "rowScopeId": "row", "groupBy": [get("row.text")],
            "aggregate": [{"function": "count", "as": "count"}]}),
        json!({"id": "search", "kind": "query", "source": "note", "rowScopeId": "row", "parameters": [required("within")],
            "filter": {"kind": "call", "function": "contains", "arguments": [get("within"), get("row.text")]}}),
        json!({"id": "labels", "kind": "query", "source": "label", "rowScopeId": "row"}),
        json!({"id": "add", "kind": "action", "parameters": (["new_id", "new_rank", "new_text"].map(required)),
            "result": get("new_id"),
            "operations": [{"kind": "insert", "target": {"kind": "state", "stateId": "all_notes"},
                "value": {"kind": "object", "entityId": "note", "entries": entries}}]}),
        set("edit", "note", "id", "text"),
        set("relabel", "label", "label_id", "label_text"),
    ];
    let nodes: Value =
        nodes.into_iter().map(|it| (it["id"].as_str().unwrap().to_owned(), it)).collect();
    json!({"id": "notes_app", "name": "Notes", "version": "1", "principalEntityId": "user", "nodes": nodes, "edges": {}})
}

/// A folder with the graph, and a deployment that has these keys.
fn deployed(bindings: Value) -> Folder {
    let folder = Folder::with(graph().to_string());
    folder.write("app.policies.json", r#"{"serverTelemetry": {}}"#);
    deploy(&folder, bindings);
    folder
}

fn serve(bindings: Value) -> (Folder, Server) {
    let folder = deployed(bindings);
    let server = start(&folder);
    (folder, server)
}

fn start(folder: &Folder) -> Server {
    Server::spawn(Server::deployed_command(folder, &[]).args(["--admin", "127.0.0.1:0"]))
}

fn admin(server: &Server, path: &str) -> String {
    server.admin.as_ref().unwrap().get(path).send().unwrap().text().unwrap()
}

fn addition(user: &str, id: &str, rank: u32) -> Value {
    invocation(&token(user), "add", json!({"new_id": id, "new_rank": rank, "new_text": "text"}))
}

#[track_caller]
fn add(server: &Client, user: &str, id: &str, rank: u32) {
    let answer = server.ask(&addition(user, id, rank));
    assert_eq!(answer["value"], id, "{answer}");
}

/// `keys` are the request's other keys.
#[track_caller]
fn query(server: &Client, user: &str, query_id: &str, mut keys: Value) -> Value {
    (keys["protocol"], keys["kind"], keys["queryId"]) =
        (PROTOCOL.into(), "query".into(), query_id.into());
    let response = server.post("/axiom").bearer_auth(token(user)).body(keys.to_string()).send();
    let (status, answer) = status_and_json(response.unwrap());
    assert_eq!(status, 200, "{answer}");
    answer
}

#[track_caller]
fn ids(rows: &Value) -> Vec<&str> {
    let rows = rows.as_array().unwrap_or_else(|| panic!("{rows}"));
    rows.iter().map(|row| row["id"].as_str().unwrap()).collect()
}

struct Channel(WebSocket<TcpStream>);

impl Channel {
    /// Gives the status of a refusal.
    fn connect(server: &Client, headers: &[(&'static str, &str)]) -> Result<Self, u16> {
        let url = format!("{}/axiom/live", server.url.replace("http", "ws"));
        let mut request = url.into_client_request().unwrap();
        for (name, value) in headers {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        let config = tungstenite::protocol::WebSocketConfig::default().read_buffer_size(4096);
        match tungstenite::client::client_with_config(request, server.raw(""), Some(config)) {
            Ok((wire, _)) => Ok(Self(wire)),
            Err(HandshakeError::Failure(tungstenite::Error::Http(answer))) => {
                Err(answer.status().as_u16())
            }
            Err(error) => panic!("{error}"),
        }
    }

    fn of(server: &Client, user: &str) -> Self {
        Self::connect(server, &[("authorization", &format!("Bearer {}", token(user)))]).unwrap()
    }

    /// One that follows `notes` as the stream `s`, with its first message.
    #[track_caller]
    fn following(server: &Client, user: &str) -> (Self, Value) {
        let mut channel = Self::of(server, user);
        let mut first = channel.ask(json!({"t": "open", "id": "s", "queryId": "notes"}));
        assert_eq!(first["message"]["kind"], "initial", "{first}");
        (channel, first["message"].take())
    }

    #[track_caller]
    fn ask(&mut self, frame: impl ToString) -> Value {
        self.0.send(frame.to_string().into()).unwrap();
        self.frame()
    }

    fn message(&mut self) -> Message {
        std::iter::repeat_with(|| self.0.read().unwrap()).find(|it| !it.is_ping()).unwrap()
    }

    #[track_caller]
    fn frame(&mut self) -> Value {
        parse(self.message().to_text().unwrap())
    }

    /// The kind and the key of the first change of the next update.
    #[track_caller]
    fn change(&mut self) -> String {
        let frame = self.frame();
        let change = &frame["message"]["delta"]["changes"][0];
        let text = |key: &str| change[key].as_str().unwrap_or_else(|| panic!("{frame}"));
        format!("{} {}", text("kind"), text("key"))
    }

    /// The code and the reason of the close, whatever comes before it.
    fn end(mut self) -> String {
        loop {
            if let Message::Close(Some(close)) = self.message() {
                return format!("{} {}", close.code, close.reason);
            }
        }
    }
}
