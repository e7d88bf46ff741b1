//! An application, asked what an editor would ask.

mod completion;
mod files;
mod fixes;
mod navigation;
mod resource;
mod typing;
mod workflows;

use std::sync::Arc;

use axiom_agent_api::editor::{Application, Content, Edit, FileEdit};
use axiom_schema::{FileId, Id};

const SHOP: &str = include_str!("shop.axiom.json");

/// The one file of an application that was made from a text.
fn document() -> FileId {
    FileId::unnamed_document()
}

fn file_at(path: &str) -> FileId {
    match path {
        "app.axiom.json" => FileId::Document(Id::new(path)),
        "app.policies.json" => FileId::Policies(Id::new(path)),
        _ => FileId::Nodes(Id::new(path)),
    }
}

/// An application with these paths and texts, none of them open.
fn saved(files: &[(String, String)]) -> Application {
    let mut application = Application::new("app.axiom.json", "app.policies.json");
    let content =
        |(path, text): &(String, String)| (file_at(path), Content::Saved(Arc::new(text.clone())));
    application.set_files(files.iter().map(content).collect());
    application
}

/// The shop with the first `old` made `new`. A `|` in `new` is the cursor.
#[track_caller]
fn changed(old: &str, new: &str) -> (Application, usize) {
    assert!(SHOP.contains(old), "no {old}");
    let text = SHOP.replacen(old, new, 1);
    (Application::of_document(text.replacen('|', "", 1)), text.find('|').unwrap_or_default())
}

/// The shop, and the place of the `|` in `marked`.
#[track_caller]
fn at(marked: &str) -> (Application, usize) {
    changed(&marked.replace('|', ""), marked)
}

fn apply(application: &mut Application, edits: &[FileEdit]) {
    for FileEdit { file, edit } in edits.iter().rev() {
        application.edit(*file, edit.span.clone(), &edit.text);
    }
}

fn apply_to_document(application: &mut Application, edit: Edit) {
    application.edit(document(), edit.span, &edit.text);
}

/// The code of each finding in the document, and the text that it marks.
fn marks(application: &mut Application) -> Vec<(&'static str, String)> {
    let shown = application.diagnostics(document(), usize::MAX).shown.into_iter();
    shown.map(|it| (it.finding.code, application.text(document())[it.span].to_owned())).collect()
}
