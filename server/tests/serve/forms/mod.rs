//! `multipart` policies, on the expenses example.

mod bounds;
mod cleanup;
mod values;

use std::io::Read;
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::deployed::deploy;
use crate::support::*;

const EXPENSES: &str = include_str!("../../../../fixtures/expenses.axiom.json");
const POLICIES: &str = include_str!("../../../../fixtures/expenses.policies.json");
const STORAGE: &str = "storage_receipts";
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

/// `edit` gets the graph's nodes and the policy.
fn expenses(edit: impl FnOnce(&mut Value, &mut Value)) -> Folder {
    let (mut graph, mut policies) = (parse(EXPENSES), parse(POLICIES));
    edit(&mut graph["nodes"], &mut policies["multipart"][0]);
    let folder = Folder::with(graph.to_string());
    folder.write("app.policies.json", policies.to_string());
    folder
}

/// The names in the storage's folder `staged` or `stored`.
fn files(folder: &Folder, lifecycle: &str) -> Vec<String> {
    let entries =
        std::fs::read_dir(folder.path(&format!("data/blobs/{STORAGE}/{lifecycle}"))).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[derive(Clone, Default)]
struct Form(Vec<u8>);

impl Form {
    /// All that a claim needs but its file.
    fn claim() -> Self {
        Self::default().text("param_purpose", "Taxi").text("param_amount", "12.5")
    }

    fn part(mut self, head: &str, bytes: &[u8]) -> Self {
        self.0.extend(
            [
                b"--cut\r\nContent-Disposition: form-data; ",
                head.as_bytes(),
                b"\r\n\r\n",
                bytes,
                b"\r\n",
            ]
            .concat(),
        );
        self
    }

    fn text(self, name: &str, text: impl AsRef<[u8]>) -> Self {
        self.part(&format!("name=\"{name}\""), text.as_ref())
    }

    fn file(self, media_type: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.part(
            &format!("name=\"receipt\"; filename=\"../чек.txt\"\r\nContent-Type: {media_type}"),
            bytes.as_ref(),
        )
    }

    fn body(&self) -> Vec<u8> {
        [&self.0[..], b"--cut--\r\n"].concat()
    }

    #[track_caller]
    fn send(&self, server: &Client, credential: &str) -> (u16, Value) {
        self.send_with(server, credential, "")
    }

    /// `more` is lines for the head.
    #[track_caller]
    fn send_with(&self, server: &Client, credential: &str, more: &str) -> (u16, Value) {
        use std::io::Write;
        let body = self.body();
        let mut socket = server.raw(&head(credential, body.len(), more));
        socket.write_all(&body).unwrap();
        answer(socket)
    }
}

fn head(credential: &str, length: usize, more: &str) -> String {
    let authorization = if credential.is_empty() {
        String::new()
    } else {
        format!("authorization: Bearer {credential}\r\n")
    };
    format!(
        "POST /expenses HTTP/1.1\r\nhost: localhost\r\n{authorization}connection: close\r\n\
         content-type: multipart/form-data; boundary=cut\r\ncontent-length: {length}\r\n{more}\r\n"
    )
}

#[track_caller]
fn answer(socket: TcpStream) -> (u16, Value) {
    let text = rest_of(socket);
    (text[9..12].parse().unwrap(), parse(text.split_once("\r\n\r\n").unwrap().1))
}

/// A form that was admitted, and of which nothing has been sent.
fn admitted(server: &Client, credential: &str, length: usize) -> TcpStream {
    let (mut socket, mut interim) =
        (server.raw(&head(credential, length, "expect: 100-continue\r\n")), [0; 25]);
    socket.read_exact(&mut interim).unwrap();
    assert_eq!(String::from_utf8_lossy(&interim), "HTTP/1.1 100 Continue\r\n\r\n");
    socket
}

#[test]
fn one_request_stores_the_file_and_runs_the_action() {
    let folder = expenses(|_, _| ());
    let server = Server::development(&folder);
    let text = "\u{feff}Такси\t12,50\r\n--cu\r\n";
    let form =
        Form::default().text("param_purpose", "Такси").file("Text/Plain; charset=utf-8", text);
    let (status, answer) =
        form.text("param_amount", "12.5").text("param_billable", "on").send(&server, "ann");
    assert_eq!(
        (status, &answer["kind"], &answer["ok"]),
        (200, &json!("result"), &json!(true)),
        "{answer}"
    );

    let mut expense = server.snapshot("ann")["states"]["state_expenses"][0].take();
    expense["field_expense_id"] = json!("");
    let expected = json!({"field_expense_id": "", "field_expense_purpose": "Такси", "field_expense_amount": 12.5,
        "field_expense_billable": true, "field_expense_receipt": answer["ref"]});
    assert_eq!(expense, expected);
    assert_eq!(answer["ref"]["field_blob_filename"], "../чек.txt");
    assert_eq!(answer["ref"]["field_blob_media_type"], "text/plain");
    let key = answer["ref"]["field_blob_key"].as_str().unwrap();
    wait_until("the file is stored", || server.download("vic", STORAGE, key).status() == 200);
    assert_eq!(server.download("vic", STORAGE, key).bytes().unwrap(), text.as_bytes());
    assert_eq!(
        (files(&folder, "staged"), files(&folder, "stored")),
        (vec![], vec![format!("{key}.data")])
    );
}

#[test]
fn a_caller_is_refused_before_any_byte_is_asked_for() {
    let folder = expenses(|nodes, _| {
        nodes[STORAGE]["uploadAuthorization"] = nodes["action_claim"]["authorization"].clone();
        nodes["action_claim"]["authorization"] = nodes[STORAGE]["readAuthorization"].clone();
    });
    let server = Server::development(&folder);
    for (credential, more, expected) in [
        ("", "", "AUTHORIZATION_DENIED"),
        ("", "cookie: axiom_credential=ann\r\n", "AUTHORIZATION_DENIED"),
        ("vic", "", "BLOB_ACCESS_DENIED"),
        ("ann", "origin: https://other.example\r\n", "ORIGIN_DENIED"),
    ] {
        let (status, answer) =
            answer(server.raw(&head(credential, 1000, &format!("{more}expect: 100-continue\r\n"))));
        assert_eq!((status, code(&answer)), (403, expected));
    }
    let (status, answer) =
        status_and_json(server.post("/expenses").bearer_auth("ann").send().unwrap());
    assert_eq!((status, code(&answer)), (415, "MALFORMED_REQUEST"));
    assert_eq!(server.get("/expenses").send().unwrap().status(), 404);
}

#[test]
fn a_form_that_is_sent_again_under_its_key_gets_the_first_answer() {
    let folder = expenses(|_, _| ());
    let (server, form) = (Server::development(&folder), Form::claim().file("text/plain", "paid"));
    let send = |server: &Server, form: &Form| {
        form.send_with(server, "ann", "idempotency-key: first\r\n").1
    };
    let first = send(&server, &form);
    for repeat in [(); 2].map(|()| send(&server, &form)) {
        assert_eq!(
            (&repeat["ok"], &repeat["replayed"], &repeat["ref"]),
            (&json!(true), &json!(true), &first["ref"])
        );
    }
    for other in
        [Form::claim().file("text/plain", "other"), form.clone().text("param_billable", "on")]
    {
        assert_eq!(code(&send(&server, &other)), "REQUEST_ID_REUSED");
    }
    wait_until("only the first file is left", || files(&folder, "staged").is_empty());
    assert_eq!(files(&folder, "stored").len(), 1);

    drop(server);
    let server = Server::development(&folder);
    assert_eq!(code(&send(&server, &form)), "REQUEST_ID_REUSED");
    assert_eq!(server.snapshot("ann")["states"]["state_expenses"].as_array().unwrap().len(), 1);
}

#[test]
fn an_encoded_form_or_part_is_refused() {
    let folder = expenses(|_, _| ());
    let server = Server::development(&folder);
    assert_eq!(
        Form::claim()
            .file("text/plain", "paid")
            .send_with(&server, "ann", "content-encoding: br\r\n")
            .0,
        415
    );
    for (encoding, status) in [("base64", 415), ("binary", 200)] {
        let form = Form::claim()
            .file(&format!("text/plain\r\nContent-Transfer-Encoding: {encoding}"), "cGFpZA==");
        assert_eq!(form.send(&server, "ann").0, status);
    }
}

#[test]
fn a_path_belongs_to_one_route() {
    let folder = expenses(|nodes, _| {
        nodes["event_paid"] = json!({"id": "event_paid", "kind": "event",
            "payloadType": {"kind": "primitive", "primitive": "string"}});
    });
    let webhook = json!({"path": "/expenses", "secret": {"env": "TOKEN_vic"}, "eventId": "event_paid",
        "deliveryId": {"header": "x-id"}});
    deploy(&folder, json!({"webhooks": [webhook]}));
    let refusal = Server::try_spawn(&mut Server::deployed_command(&folder, &[])).err().unwrap();
    assert_has(&refusal, "the upload \"/expenses\" has the path of a webhook");
}

#[test]
#[ignore = "needs curl"]
fn curl_sends_a_form() {
    let folder = expenses(|_, policy| policy["maxBytes"] = json!(4 << 20));
    let (server, scan) = (Server::development(&folder), [PNG, &vec![7; 3 << 20]].concat());
    folder.write("скан 1.png", &scan);
    let curl = |credential: &str| {
        let mut curl = Command::new("curl");
        curl.current_dir(folder.path("")).args([
            "--disable",
            "--silent",
            "--noproxy",
            "*",
            "--expect100-timeout",
            "120",
        ]);
        curl.args(["--oauth2-bearer", credential, "--write-out", "\n%{http_code} %{size_upload}"]);
        curl.args([
            "-F",
            "receipt=@скан 1.png",
            "-F",
            "param_purpose=Hotel",
            "-F",
            "param_amount=90",
        ]);
        let output = String::from_utf8(
            curl.arg(format!("{}/expenses", server.url)).output().unwrap().stdout,
        )
        .unwrap();
        output
            .split_once('\n')
            .map(|(answer, figures)| (parse(answer), figures.to_owned()))
            .unwrap()
    };
    assert_eq!(curl("vic").1, "403 0");
    let file = curl("ann").0["ref"].take();
    assert_eq!(file["field_blob_filename"], "скан 1.png");
    let download = || server.download("ann", STORAGE, file["field_blob_key"].as_str().unwrap());
    wait_until("the file is stored", || download().status() == 200);
    assert!(download().bytes().unwrap() == scan);
}

#[test]
fn the_answer_to_a_form_has_the_result_of_its_action() {
    let folder = expenses(|nodes, _| {
        nodes["action_claim"]["result"] = json!({"kind": "ref", "targetId": "param_purpose"});
    });
    let server = Server::development(&folder);
    let (_, answer) = Form::claim().file("text/plain", "paid").send(&server, "ann");
    assert_eq!(answer["value"], "Taxi", "{answer}");
}
