//! Verdicts, for people and for CI.

use std::io;

use axiom_session::locate::Position;
use axiom_session::scenario::{ScenarioError, Verdict};
use axiom_session::wording::{counted, inert, inert_at_line_start};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

pub(super) fn human(verdict: &Verdict) -> String {
    let word = match (verdict.ok, verdict.updated.is_empty()) {
        (true, true) => "ok  ",
        (true, false) => "UPDATED",
        (false, _) => "FAIL",
    };
    let (name, path) = (inert(&verdict.name), inert(&verdict.path));
    let errors: String = (verdict.errors.iter().chain(&verdict.updated))
        .map(|error| format!("\n{}", described(error, verdict, "     ")))
        .collect();
    format!("{word} {name} ({path})\n{errors}{}", if errors.is_empty() { "" } else { "\n" })
}

pub(super) fn summary(verdicts: &[Verdict]) -> String {
    let failed = failed(verdicts);
    let updated = verdicts.iter().filter(|verdict| !verdict.updated.is_empty()).count();
    let (all, passed) = (counted(verdicts.len(), "scenario"), verdicts.len() - failed - updated);
    match updated {
        0 => format!("Ran {all}: {passed} passed, {failed} failed.\n"),
        _ => format!(
            "Ran {all}: {passed} passed, {updated} updated, {failed} failed. Review what was \
             updated before you commit it.\n"
        ),
    }
}

fn failed(verdicts: &[Verdict]) -> usize {
    verdicts.iter().filter(|verdict| !verdict.ok).count()
}

fn described(error: &ScenarioError, verdict: &Verdict, indent: &str) -> String {
    let Position { line, column } = error.position;
    let heading = format!(
        "{indent}{}:{line}:{column}: {}\n",
        inert_at_line_start(&verdict.path),
        inert(&error.place)
    );
    error
        .message
        .lines()
        .fold(heading, |text, line| format!("{text}{indent}  {}\n", inert_at_line_start(line)))
}

pub(super) fn junit(verdicts: &[Verdict]) -> io::Result<String> {
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let (tests, failures) = (verdicts.len().to_string(), failed(verdicts).to_string());
    let totals =
        [("name", "axiom test"), ("tests", &tests), ("failures", &failures), ("errors", "0")];
    writer.create_element("testsuites").with_attributes(totals).write_inner_content(|writer| {
        let suite = writer.create_element("testsuite").with_attributes(totals);
        suite
            .write_inner_content(|writer| verdicts.iter().try_for_each(|it| test_case(writer, it)))
            .map(drop)
    })?;
    // XML has no way to write U+FFFE and U+FFFF. `inert` has already escaped the control codes.
    Ok(String::from_utf8_lossy(&writer.into_inner()).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
        + "\n")
}

fn test_case(writer: &mut Writer<Vec<u8>>, verdict: &Verdict) -> io::Result<()> {
    let (name, path, time) =
        (inert(&verdict.name), inert(&verdict.path), format!("{:.3}", verdict.time.as_secs_f64()));
    let attributes = [("name", &*name), ("classname", &path), ("file", &path), ("time", &time)];
    let case = writer.create_element("testcase").with_attributes(attributes);
    let Some(first) = verdict.errors.first() else { return case.write_empty().map(drop) };
    // Most readers show only one `write_errors` of a case.
    let message =
        inert(&format!("{}: {}", first.place, first.message.lines().next().unwrap_or_default()));
    let all: String = verdict.errors.iter().map(|error| described(error, verdict, "")).collect();
    let write_errors = |writer: &mut Writer<Vec<u8>>| {
        let element = writer.create_element("failure").with_attribute(("message", &*message));
        element.write_text_content(BytesText::new(&all)).map(drop)
    };
    case.write_inner_content(write_errors).map(drop)
}
