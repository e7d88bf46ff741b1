//! What a form may hold, at each limit and one past it.

use std::io::Write;

use super::*;

#[track_caller]
fn passes(server: &Server, form: Form) {
    let (status, answer) = form.send(server, "ann");
    assert_eq!((status, &answer["ok"]), (200, &json!(true)), "{answer}");
}

#[track_caller]
fn fails(server: &Server, form: Form, expected: u16, words: &str) {
    let (status, answer) = form.send(server, "ann");
    assert_eq!(status, expected, "{answer}");
    assert_has(&answer.to_string(), words);
    assert!(answer["ok"] != true && answer.get("ref").is_none(), "{answer}");
}

#[test]
fn a_file_must_be_what_it_says() {
    let folder = expenses(|_, _| ());
    let server = Server::development(&folder);
    let refused: [(_, &[u8], _); _] = [
        ("text/html", b"<p>", "one of: text/plain, image/png, image/jpeg, application/pdf"),
        ("text/plain", b"", "is empty"),
        ("text/plain", b"plain words\0", "a NUL at byte 11"),
        ("text/plain", b"\xff\xfeT\0", "not UTF-8, from byte 0"),
        ("text/plain", b"caf\xc3", "not UTF-8, from byte 3"),
        ("text/plain", b"#!/bin/sh\n", "begins as a program does"),
        ("text/plain", b"MZ", "begins as a program does"),
        ("text/plain", b"\x7fELF", "begins as a program does"),
        ("image/png", &PNG[..7], "does not begin as image/png does"),
        ("image/jpeg", PNG, "does not begin as image/jpeg does"),
        ("application/pdf", b"%PDF 1.7 and more", "does not begin as application/pdf does"),
    ];
    for (media_type, bytes, words) in refused {
        fails(&server, Form::claim().file(media_type, bytes), 415, words);
        assert_eq!(files(&folder, "staged"), [""; 0]);
    }
    assert_eq!(server.snapshot("ann")["revision"], 0);
    for (media_type, bytes) in
        [("image/png", PNG), ("image/jpeg", b"\xff\xd8\xff\xe0"), ("application/pdf", b"%PDF-1.7")]
    {
        passes(&server, Form::claim().file(media_type, bytes));
    }
}

#[test]
fn a_file_is_as_large_as_its_policy_allows() {
    for limit in [1, 16 << 20] {
        let folder = expenses(|_, policy| policy["maxBytes"] = json!(limit));
        let (server, words) = (Server::development(&folder), format!("at most {limit} bytes"));
        fails(&server, Form::claim().file("text/plain", "a".repeat(limit + 1)), 413, &words);
        assert_eq!(files(&folder, "staged"), [""; 0]);
        assert_eq!(answer(server.raw(&head("ann", 17 << 20, "expect: 100-continue\r\n"))).0, 413);
        passes(&server, Form::claim().file("text/plain", "a".repeat(limit)));
    }
}

#[test]
fn the_other_parts_are_declared_single_typed_and_small() {
    let folder = expenses(|_, _| ());
    let (server, file) =
        (Server::development(&folder), || Form::default().file("text/plain", "paid"));
    let claim = || file().text("param_purpose", "Taxi").text("param_amount", "1");
    let named = |length| {
        Form::claim().part(&format!("name=receipt; filename={}", "n".repeat(length)), b"paid")
    };
    for (form, status, words) in [
        (Form::claim(), 400, "lacks its file, `receipt`"),
        (claim().file("text/plain", "again"), 400, "the part `receipt` twice"),
        (claim().text("param_amount", "2"), 400, "the part `param_amount` twice"),
        (claim().text("param_bilable", "true"), 400, "Did you mean `param_billable`?"),
        (claim().text("param_receipt", "{}"), 400, "takes no part `param_receipt`"),
        (claim().text("param_billable", "yes"), 400, "`param_billable` should be boolean"),
        (claim().part("name=param_billable; filename=a", b"true"), 400, "is a file"),
        (claim().part("", b"true"), 400, "has no name"),
        (file().text("param_purpose", b"\xff"), 400, "not UTF-8"),
        (file().text("param_purpose", "a".repeat(8193)), 413, "at most 8192 bytes"),
        (named(1025), 400, "at most 1024 bytes"),
        (Form(String::from_utf8(claim().0).unwrap().replace('\r', "").into()), 400, "CRLF"),
        (claim().text("param_billable", "1"), 200, "ARGUMENT_TYPE_MISMATCH"),
        (
            file().text("param_purpose", "Taxi").text("param_amount", ""),
            200,
            "needs the argument `param_amount`",
        ),
        (file().text("param_purpose", "Taxi").text("param_amount", "0"), 200, "nothing-spent"),
    ] {
        fails(&server, form, status, words);
        assert_eq!(files(&folder, "staged"), [""; 0], "{words}");
    }
    assert_eq!(server.snapshot("ann")["revision"], 0);
    passes(
        &server,
        file()
            .text("param_purpose", "a".repeat(8192))
            .text("param_amount", "1")
            .text("param_billable", ""),
    );
    passes(&server, named(1024));
}

#[test]
fn a_form_has_at_most_sixteen_parts() {
    let name = |number| format!("param_note_{number}");
    let folder = expenses(|nodes, _| {
        let parameters = nodes["action_claim"]["parameters"].as_array_mut().unwrap();
        let text = parameters[0]["valueType"].clone();
        parameters.extend((5..=16).map(|number| json!({"id": name(number), "valueType": text})));
    });
    let (server, claim) = (Server::development(&folder), Form::claim().file("text/plain", "paid"));
    let full = (5..=16).fold(claim.text("param_billable", "false"), |form, number| {
        form.text(&name(number), "a".repeat(8192))
    });
    fails(&server, full.clone().text(&name(17), ""), 400, "at most 16 parts");
    passes(&server, full);
}

#[test]
fn a_storage_takes_eight_uploads_at_a_time() {
    let folder = expenses(|_, _| ());
    let (server, form) = (Server::development(&folder), Form::claim().file("text/plain", "paid"));
    let waiting: Vec<_> = (0..8).map(|_| admitted(&server, "ann", form.body().len())).collect();
    fails(&server, form.clone(), 503, "8 uploads");
    for mut socket in waiting {
        socket.write_all(&form.body()).unwrap();
        assert_eq!(answer(socket).1["ok"], true);
    }
    passes(&server, form);
}
