use schemars::JsonSchema;

use super::{Node, Theme, keywords, records};
use crate::Id;
use crate::shape::{Entries, Opaque};

keywords! {
    /// How one node relates to another.
    #[shape(unknown = Validated)]
    EdgeKind {
        Contains, Reads, Writes, Invokes, Renders, Binds, DependsOn, DerivesFrom, Constrains,
        RoutesTo, References,
    }
}

records! {
    /// What an edge says beyond its ends.
    pub struct EdgeMetadata {
        /// Marks an edge that follows from the nodes. Such an edge is ignored in a file.
        #[serde(default)]
        pub derived: bool,
        /// The fields that the edge concerns.
        #[serde(default)]
        #[shape(names = Field)]
        pub field_ids: Vec<crate::FieldId>,
    }

    /// A relation between two nodes. It never influences execution.
    pub struct Edge {
        #[shape(names = Declaration)]
        pub id: Id,
        #[shape(names = Node)]
        pub from: Id,
        #[shape(names = Node)]
        pub to: Id,
        pub kind: EdgeKind,
        pub metadata: Option<EdgeMetadata>,
    }

    /// The keys of a document other than `nodes` and `edges`.
    pub struct Header {
        /// The application's id.
        #[serde(default)]
        pub id: String,
        #[serde(default)]
        pub name: String,
        /// The application's own label; never interpreted.
        #[serde(default)]
        pub version: String,
        /// The version of the stored data's schema; 1 if left out. Each higher one needs a
        /// migration.
        pub schema_version: Option<f64>,
        pub theme: Option<Theme>,
        /// The entity that describes a caller. Needed once any action has `authorization`.
        #[shape(verbatim, names = Entity)]
        pub principal_entity_id: Option<Id>,
        /// Free-form.
        pub metadata: Option<Opaque>,
        /// Globs for further files of nodes, such as `parts/*.axiom-nodes.json`, inside this file's
        /// folder. Their nodes follow this file's own: glob by glob, and file by file in order of
        /// path.
        #[serde(default)]
        pub include: Vec<String>,
    }
}

/// An Axiom application: one typed graph. Unknown keys are allowed everywhere, and survive every
/// edit.
#[derive(JsonSchema)]
#[schemars(title = "Axiom graph")]
#[expect(
    dead_code,
    reason = "it gives the JSON Schema; a document is read node by node, never whole"
)]
pub(crate) struct Document {
    #[serde(flatten)]
    header: Header,
    /// Every node under its id. Their order decides the order in which triggers fire.
    nodes: Entries<Node>,
    /// Relations that cannot be derived from the nodes, each under its id.
    #[serde(default)]
    edges: Entries<Edge>,
}

/// A part of an Axiom application. The graph's file names it under `include`.
#[derive(JsonSchema)]
#[schemars(title = "Axiom nodes")]
#[expect(dead_code, reason = "it gives the JSON Schema; a file is read node by node, never whole")]
pub(crate) struct NodesFile {
    /// Every node under its id. Their order decides the order in which triggers fire.
    nodes: Entries<Node>,
}
