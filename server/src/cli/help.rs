//! The examples that end each command's help.

use std::fmt::Write;

use clap::Command;

const FOOTER: &str = "
Run `axiom COMMAND --help` for a command's options and examples.
Exit status: 0 success, 1 the input was judged wrong, 2 the call could not be carried out.
AXIOM_LOG=debug turns on logs on stderr. NO_COLOR=1 turns off colours.";

/// A command, what its example does, and the example. A test runs them in what `axiom init` writes.
const EXAMPLES: &[(&str, &str, &str)] = &[
    ("axiom", "Write an application to start from", "axiom init my-app"),
    ("axiom", "Validate it", "axiom check my-app"),
    ("axiom", "Run its scenarios", "axiom test my-app"),
    ("axiom", "Run it over HTTP", "axiom serve my-app/app.axiom.json"),
    ("init", "Start in a new folder", "axiom init my-app"),
    ("check", "Check every graph below this folder", "axiom check"),
    (
        "check",
        "In CI: annotate, and fail on warnings too",
        "axiom check --format github --deny warnings",
    ),
    ("query", "Which actions destroy data?", "axiom query app.axiom.json findDestructiveActions"),
    (
        "query",
        "What writes this state?",
        r#"axiom query app.axiom.json getWriters '{"stateId": "state_tasks", "detail": "id"}'"#,
    ),
    ("graph", "Draw the flow as an image", "axiom graph app.axiom.json --format svg > flow.svg"),
    (
        "graph",
        "Draw the neighbours of one state",
        "axiom graph app.axiom.json --focus state_tasks --depth 1",
    ),
    (
        "apply",
        "See what a script would do",
        "axiom apply app.axiom.json add-notes.axiom-tx.json --dry-run",
    ),
    (
        "apply",
        "Save only if the scenarios still pass",
        "axiom apply app.axiom.json add-notes.axiom-tx.json --test .",
    ),
    ("diff", "Compare two versions", "axiom diff old.axiom.json app.axiom.json"),
    (
        "diff",
        "In CI: fail on any risk",
        "axiom diff old.axiom.json app.axiom.json --format markdown --deny-risks",
    ),
    (
        "merge",
        "Bring their changes into ours",
        "axiom merge old.axiom.json app.axiom.json theirs.axiom.json",
    ),
    ("split", "Keep at most 10 nodes in any file", "axiom split app.axiom.json --max-nodes 10"),
    (
        "compile",
        "Join a graph's files into one document",
        "axiom compile app.axiom.json --target graph > whole.json",
    ),
    (
        "compile",
        "Write what an authority runs",
        "axiom compile app.axiom.json --target server > server-ir.json",
    ),
    ("deployment", "Write deployment.json", "axiom deployment app.axiom.json"),
    (
        "deployment",
        "Carry it over after a change to the graph",
        "axiom deployment app.axiom.json --update",
    ),
    ("deployment", "In CI: fail if it no longer fits", "axiom deployment app.axiom.json --check"),
    ("test", "Run every scenario below this folder", "axiom test"),
    (
        "test",
        "In CI: on SQLite, with a report",
        "axiom test --store sqlite --format junit > junit.xml",
    ),
    ("serve", "A development server on 127.0.0.1:8080", "axiom serve app.axiom.json"),
    (
        "serve",
        "With real providers",
        "axiom serve app.axiom.json --deployment deployment.json --listen 0.0.0.0:8080",
    ),
    ("data", "Back up what a server holds", "axiom data export > backup.json"),
    ("data", "Put it back", "axiom data import app.axiom.json backup.json --replace"),
    ("data", "See what a migration would do", "axiom data migrate app.axiom.json --dry-run"),
    ("data", "See which schema the data is in", "axiom data status --format human"),
    ("data", "See what could not be carried through", "axiom data dead-letters list"),
    (
        "rpc",
        "List every method",
        r#"echo '{"jsonrpc": "2.0", "id": 1, "method": "rpc.discover"}' | axiom rpc"#,
    ),
    ("lsp", "The command to give your editor", "axiom lsp"),
    ("mcp", "Let an agent look and try, but not write", "axiom mcp --read-only"),
    ("explain", "List the rules", "axiom explain"),
    ("explain", "Show one, with a wrong and a right example", "axiom explain DANGLING_NODE_REF"),
    ("schema", "For an editor or a validator", "axiom schema graph > graph.schema.json"),
    ("reference", "Look up a query", "axiom reference | grep getWriters"),
    (
        "completions",
        "For this bash; add the line to ~/.bashrc to keep it",
        r#"eval "$(axiom completions bash)""#,
    ),
    (
        "completions",
        "For zsh; move the file to a folder of $fpath",
        "axiom completions zsh > _axiom",
    ),
    (
        "completions",
        "For fish; move the file to ~/.config/fish/completions",
        "axiom completions fish > axiom.fish",
    ),
];

pub(super) fn with_examples(axiom: Command) -> Command {
    axiom.after_help(examples("axiom", "") + FOOTER).mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        command.after_help(examples(&name, "")).mut_subcommands(|inner| {
            let start = format!("axiom {name} {}", inner.get_name());
            inner.after_help(examples(&name, &start))
        })
    })
}

/// Those of a command's examples that begin with `start`.
fn examples(command: &str, start: &str) -> String {
    let mut text = "Examples:\n".to_owned();
    for (_, purpose, line) in
        EXAMPLES.iter().filter(|(name, _, line)| *name == command && line.starts_with(start))
    {
        let _ = writeln!(text, "  # {purpose}\n  {line}");
    }
    text
}
