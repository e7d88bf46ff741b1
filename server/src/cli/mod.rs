//! The command line. Results go to stdout, everything else to stderr.

mod apply;
mod check;
mod compile;
mod data;
mod deployment;
mod diff;
mod excerpt;
mod explain;
mod graph;
mod help;
mod init;
mod logs;
mod mcp;
mod merge;
mod pool;
mod progress;
mod query;
mod serve;
mod split;
mod status;
mod terminal;
mod test;

use std::io::ErrorKind;
use std::path::PathBuf;

use axiom_session::{OpenGraph, Session, huge_pages, interrupt, methods, rpc, scenario, script};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;

use status::CommandError;
pub(crate) use status::Status;
use terminal::{print, print_json};

/// Check, query, safely change, test and serve an Axiom application graph.
#[derive(Parser)]
#[command(name = "axiom", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a small working application, a scenario and a transaction script
    Init {
        /// Where to write them; it is made if need be
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Validate graph files, or every *.axiom.json below a folder
    Check(check::Arguments),
    /// Ask a graph one question and print the answer as JSON
    Query(query::Arguments),
    /// Draw the flow from outside sources to state, or the data model
    Graph(graph::Arguments),
    /// Run a transaction script, all or nothing, and save the graph
    Apply(apply::Arguments),
    /// Compare two graphs, and list the risks of the change
    Diff(diff::Arguments),
    /// Merge two versions of a graph into the first, as git's merge driver
    Merge(merge::Arguments),
    /// Move a graph's nodes into several files, which it then includes
    Split(split::Arguments),
    /// Print the Server IR, the client IR or the server plan of a graph, or the graph as one file
    Compile(compile::Arguments),
    /// Write, update or check the file that binds a graph to providers and grants it their use
    Deployment(deployment::Arguments),
    /// Run scenarios and conformance fixtures, or all those below a folder
    Test(test::Arguments),
    /// Run the application over HTTP, with its state on disk
    Serve(serve::Arguments),
    /// Export or import the data of a served application
    #[command(subcommand)]
    Data(data::Command),
    /// Serve JSON-RPC on stdin and stdout, one message per line
    Rpc {
        /// A graph file to open at once
        graph: Option<PathBuf>,
    },
    /// Serve the Language Server Protocol on stdin and stdout
    Lsp {
        /// Changes nothing; some editors always pass it
        #[arg(long)]
        stdio: bool,
    },
    /// Serve the Model Context Protocol on stdin and stdout, for AI agents
    Mcp(mcp::Arguments),
    /// Describe the rule behind a finding, or list all rules
    Explain {
        /// A finding's code, such as UNUSED_NODE
        code: Option<String>,
    },
    /// Print the JSON Schema of a kind of file
    Schema {
        /// The kind of file
        name: SchemaName,
    },
    /// Print the reference page of the JSON-RPC methods, queries and operations
    Reference {
        /// Print the page of findings instead
        #[arg(long)]
        findings: bool,
    },
    /// Print a script that completes axiom's commands and options in a shell
    Completions {
        /// The shell that will read it
        shell: Shell,
    },
}

impl Command {
    fn reads_graphs(&self) -> bool {
        !matches!(
            self,
            Self::Init { .. }
                | Self::Explain { .. }
                | Self::Schema { .. }
                | Self::Reference { .. }
                | Self::Completions { .. }
        )
    }

    /// What to show while it takes long. Servers on stdin and stdout never end, and the rest are
    /// instant.
    fn activity(&self) -> Option<&'static str> {
        Some(match self {
            Self::Check(_) => "Checking",
            Self::Query(_) => "Querying",
            Self::Graph(_) => "Drawing",
            Self::Apply(_) => "Applying",
            Self::Diff(_) => "Comparing",
            Self::Merge(_) => "Merging",
            Self::Split(_) => "Splitting",
            Self::Compile(_) | Self::Deployment(_) => "Compiling",
            Self::Test(_) => "Finding scenarios",
            Self::Serve(_) => "Starting",
            Self::Data(data::Command::Export(_)) => "Exporting",
            Self::Data(data::Command::Import(_)) => "Importing",
            Self::Data(data::Command::Migrate(_)) => "Compiling",
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum SchemaName {
    /// NAME.axiom.json
    Graph,
    /// NAME.axiom-nodes.json
    Nodes,
    /// NAME.axiom-tx.json
    Transaction,
    /// What `axiom compile --target server` prints
    ServerIr,
    /// What `axiom compile --target client` prints
    ClientIr,
    /// NAME.axiom-test.json
    Scenario,
    /// The messages between a client and an authority
    Protocol,
    /// NAME.policies.json
    Policies,
    /// deployment.json
    Deployment,
}

pub(crate) fn run() -> Status {
    let matches = help::with_examples(Arguments::command()).get_matches();
    let Arguments { command } =
        Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if matches!(command, Command::Serve(_)) {
        logs::as_json()
    } else {
        logs::as_text();
        if let Err(error) = interrupt::handle() {
            terminal::complain("warning", &format!("cannot handle Ctrl-C: {error}"));
        }
    }
    if matches!(command, Command::Serve(_) | Command::Data(_)) {
        huge_pages::resume();
    }
    if command.reads_graphs() {
        pool::start();
    }
    if let Some(activity) = command.activity() {
        progress::start(activity);
    }
    let done = match command {
        Command::Init { dir } => init::run(&dir),
        Command::Check(arguments) => check::run(&arguments),
        Command::Query(arguments) => query::run(&arguments),
        Command::Graph(arguments) => graph::run(&arguments),
        Command::Apply(arguments) => apply::run(&arguments),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Merge(arguments) => merge::run(&arguments),
        Command::Split(arguments) => split::run(&arguments),
        Command::Compile(arguments) => compile::run(&arguments),
        Command::Deployment(arguments) => deployment::run(&arguments),
        Command::Test(arguments) => test::run(&arguments),
        Command::Serve(arguments) => serve::run(&arguments),
        Command::Data(command) => data::run(&command),
        Command::Rpc { graph } => serve(graph),
        Command::Lsp { stdio: _ } => serve_editor(),
        Command::Mcp(arguments) => mcp::run(&arguments),
        Command::Explain { code } => explain::run(code.as_deref()),
        Command::Schema { name: SchemaName::Graph } => print_json(&axiom_schema::graph_schema()),
        Command::Schema { name: SchemaName::Nodes } => print_json(&axiom_schema::nodes_schema()),
        Command::Schema { name: SchemaName::Transaction } => print_json(&script::schema()),
        Command::Schema { name: SchemaName::ServerIr } => {
            print_json(&axiom_schema::server_ir_schema())
        }
        Command::Schema { name: SchemaName::ClientIr } => {
            print_json(&axiom_schema::client_ir_schema())
        }
        Command::Schema { name: SchemaName::Scenario } => print_json(&scenario::schema()),
        Command::Schema { name: SchemaName::Protocol } => {
            print_json(&axiom_schema::protocol_schema())
        }
        Command::Schema { name: SchemaName::Policies } => {
            print_json(&axiom_schema::policies_schema())
        }
        Command::Schema { name: SchemaName::Deployment } => {
            print_json(&axiom_host::deployment::schema())
        }
        Command::Reference { findings: true } => print(&explain::reference_page()),
        Command::Reference { findings: false } => print(&methods::reference_page()),
        Command::Completions { shell } => completions(shell),
    };
    progress::end();
    done.unwrap_or_else(|error| {
        terminal::complain("error", &error.message);
        error.status
    })
}

fn completions(shell: Shell) -> Result<Status, CommandError> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "axiom", &mut script);
    print(&String::from_utf8_lossy(&script))
}

fn serve(graph: Option<PathBuf>) -> Result<Status, CommandError> {
    let mut session = Session::default();
    if let Some(path) = graph {
        session.open(OpenGraph::from_file(&path, true)?);
    }
    match rpc::serve_stdio(session) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(CommandError::not_done(format!("cannot serve: {error}")))
        }
        _ => Ok(Status::Success),
    }
}

fn serve_editor() -> Result<Status, CommandError> {
    match axiom_lsp::serve_stdio() {
        Ok(axiom_lsp::Ending::ExitWithoutShutdown) => Ok(Status::Wrong),
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(CommandError::not_done(format!("cannot serve: {error}")))
        }
        _ => Ok(Status::Success),
    }
}
