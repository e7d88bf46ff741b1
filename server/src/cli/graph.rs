//! `axiom graph`.

use std::path::PathBuf;

use axiom_agent_api::picture::{Focus, Picture, PictureError, View};
use axiom_schema::Id;
use axiom_session::drawing::{Language, draw};
use axiom_session::{CallError, OpenGraph};
use clap::ValueEnum;

use super::terminal::print;
use super::{CommandError, Status};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A graph file
    graph: PathBuf,
    /// What to draw [default: flow; steps if the focus is a workflow; data if it is an entity, a
    /// field or a relationship]
    #[arg(long, value_enum)]
    view: Option<ViewName>,
    /// Draw only what leads to this node or field, and what follows from it
    #[arg(long, value_name = "ID")]
    focus: Option<String>,
    /// Follow at most this many arrows from the focus, each way
    #[arg(long, value_name = "N", requires = "focus")]
    depth: Option<usize>,
    /// The language of the picture
    #[arg(long, value_enum, default_value = "mermaid")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum ViewName {
    /// From outside sources, through actions, to state, and from tables to queries
    Flow,
    /// Entities with their fields, their relationships, and what holds or carries them
    Data,
    /// The steps of the workflow that is the focus
    Steps,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// A flowchart for a Markdown page
    Mermaid,
    /// For Graphviz
    Dot,
    /// A finished image
    Svg,
}

pub(super) fn run(arguments: &Arguments) -> Result<Status, CommandError> {
    let mut open = OpenGraph::from_file(&arguments.graph, false)?;
    let graph = open.workspace().graph(None).map_err(CallError::from)?;
    let view = arguments.view.map(|view| match view {
        ViewName::Flow => View::Flow,
        ViewName::Data => View::Data,
        ViewName::Steps => View::Steps,
    });
    let focus =
        arguments.focus.as_deref().map(|id| Focus { id: Id::new(id), depth: arguments.depth });
    let picture = Picture::of(graph, view, focus).map_err(|cause| with_advice(&cause, focus))?;
    let language = match arguments.format {
        Format::Mermaid => Language::Mermaid,
        Format::Dot => Language::Dot,
        Format::Svg => Language::Svg,
    };
    print(&draw(picture, language))
}

/// Adds the option that would give a picture.
fn with_advice(cause: &PictureError, focus: Option<Focus>) -> CallError {
    let way_out = match (cause, focus) {
        (PictureError::UnknownFocus { suggestion, .. }, _) => {
            return CallError::invalid_params(cause.to_string()).suggesting(*suggestion);
        }
        (PictureError::NotShown { .. }, _) => {
            "--view flow shows actions, states, events and outside sources, and --view data \
             entities and what holds them"
        }
        (PictureError::NoWorkflow, _) => "name one with --focus ID",
        (PictureError::TooLarge, None) => "draw a part of it with --focus ID",
        (PictureError::TooLarge, Some(Focus { depth: Some(0 | 1), .. })) => {
            "--focus on a node with fewer neighbours"
        }
        (PictureError::TooLarge, Some(_)) => {
            "draw less of it with a small --depth, such as --depth 1"
        }
    };
    CallError::invalid_params(format!("{cause}; {way_out}"))
}
