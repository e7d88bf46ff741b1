//! The files that an application is made of.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Serialize, Serializer};

use crate::Id;

/// How the name of an included file ends.
pub const NODES_EXTENSION: &str = ".axiom-nodes.json";

/// One file of an application, with its path from the document's folder. In JSON it is that path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FileId {
    /// The graph's own file, which has the header and `include`.
    Document(Id),
    /// A file that the document includes. Its path is written with `/` on every system.
    Nodes(Id),
    Policies(Id),
}

impl FileId {
    /// What a document is called that came from no file.
    pub fn unnamed_document() -> Self {
        Self::Document(Id::new("document"))
    }

    /// What policies are called that came from no file.
    pub fn unnamed_policies() -> Self {
        Self::Policies(Id::new("policies"))
    }

    pub fn path(self) -> &'static str {
        let (Self::Document(path) | Self::Nodes(path) | Self::Policies(path)) = self;
        path.as_str()
    }

    pub fn at(self, span: Range<usize>) -> FileSpan {
        FileSpan { file: self, span }
    }

    pub fn is_document(self) -> bool {
        matches!(self, Self::Document(_))
    }

    pub fn is_policies(self) -> bool {
        matches!(self, Self::Policies(_))
    }

    /// The path, if this is an included file.
    pub fn included(self) -> Option<Id> {
        if let Self::Nodes(path) = self { Some(path) } else { None }
    }

    /// A place for a message: the JSON pointer, and this file unless it is the document.
    pub fn place(self, pointer: &str) -> String {
        match (self.is_document(), pointer) {
            (true, _) => pointer.to_owned(),
            (false, "") => self.to_string(),
            (false, _) => format!("{pointer} in {self}"),
        }
    }
}

/// A stretch of one file's text, in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileSpan {
    pub file: FileId,
    pub span: Range<usize>,
}

impl fmt::Display for FileId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.path().fmt(formatter)
    }
}

impl Serialize for FileId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.path())
    }
}

impl JsonSchema for FileId {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "FileId".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}
