//! `deployment.json`: binds one server plan to providers, and grants it their operations.

mod conform;
mod error;
mod file;
mod limits;
mod needs;
mod open;
mod plan;
mod scaffold;

use axiom_providers::{Context, PersistenceConfig, StorageConfig};
use axiom_runtime::Program;
use axiom_schema::Id;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

pub use conform::schema;
use error::pointer;
pub use error::{DeploymentError, Remedy};
use file::{File, Outline, VERSION};
use needs::Section;
pub use plan::Plan;

/// A deployment file of a version that we read. It is kept as written, so that an update loses
/// nothing.
#[derive(Clone)]
pub struct Deployment {
    document: Value,
}

impl Deployment {
    /// The top-level keys that follow from the plan, and that an update writes anew.
    pub const DERIVED_KEYS: [&str; 2] = ["planHash", "grantsNeeded"];

    /// `document` is `text`, parsed.
    pub fn new(document: Value, text: &str) -> Result<Self, Vec<DeploymentError>> {
        let mut errors = Vec::new();
        let mut refuse = |message: String| {
            errors.push(DeploymentError::new("/version", message, Remedy::InMessage))
        };
        match document["version"].as_u64() {
            Some(VERSION) => conform::repeated_keys(text, "", &mut errors),
            Some(newer @ VERSION..) => {
                refuse(format!(
                    "the deployment has version {newer}, and this axiom reads {VERSION}; install \
                     a newer axiom"
                ));
            }
            _ => refuse(format!(
                "this is not a deployment file: its `version` must be the number {VERSION}"
            )),
        }
        if errors.is_empty() { Ok(Self { document }) } else { Err(errors) }
    }

    pub fn text(&self) -> String {
        format!("{:#}\n", self.document)
    }

    /// Where the state is kept, whatever plan the file is for and whatever else is wrong with it.
    pub fn persistence(&self) -> Result<PersistenceConfig, Vec<DeploymentError>> {
        Ok(self.part(&["persistence"])?.persistence)
    }

    /// Likewise, where a storage keeps its files, if it is bound.
    pub fn storage(&self, id: Id) -> Result<Option<StorageConfig>, Vec<DeploymentError>> {
        Ok(self.part(&["storages", id.as_str()])?.storages.swap_remove(id.as_str()))
    }

    /// A file that has nothing but what these keys lead to.
    fn part(&self, keys: &[&str]) -> Result<File, Vec<DeploymentError>> {
        let mut document = serde_json::json!({"version": VERSION, "planHash": ""});
        if let Some(part) = self.document.pointer(&pointer(keys)) {
            *keys.iter().fold(&mut document, |within, key| &mut within[key]) = part.clone();
        }
        let errors = conform::errors(&document, None);
        if errors.is_empty() { Self { document }.read() } else { Err(errors) }
    }

    /// All that would refuse a start, as far as can be told without opening a provider. Without a
    /// `context`, the environment is not looked at.
    pub fn check(
        &self,
        plan: &Plan,
        program: &Program,
        context: Option<&Context>,
    ) -> Vec<DeploymentError> {
        let in_use = self.in_use(program);
        let mut errors = conform::errors(&in_use.document, context);
        if errors.iter().all(|error| error.remedy != Remedy::Edit) {
            match in_use.read::<File>() {
                Ok(file) => errors.extend(file.errors(program)),
                Err(unreadable) => errors.extend(unreadable),
            }
        }
        if let Ok(outline) = self.read::<Outline>() {
            errors.splice(0..0, differences_from_plan(&outline, plan, program));
        }
        errors
    }

    /// The deployment without the bindings of resources that the plan does not have.
    fn in_use(&self, program: &Program) -> Self {
        let mut document = self.document.clone();
        for section in Section::ALL {
            let needed = section.needed(program);
            if let Some(bound) = document.get_mut(section.key()).and_then(Value::as_object_mut) {
                bound.retain(|id, _| needed.iter().any(|needed| needed.as_str() == id));
            }
        }
        Self { document }
    }

    fn read<T: DeserializeOwned>(&self) -> Result<T, Vec<DeploymentError>> {
        serde_path_to_error::deserialize(&self.document).map_err(|error| {
            let keys = error.path().iter().map(|step| match step {
                Segment::Seq { index } => index.to_string(),
                other => other.to_string(),
            });
            let at: String = keys.map(|key| pointer(&[&key])).collect();
            // serde quotes the value before ", expected", and a value may be a secret.
            let cause = error.inner().to_string();
            let wanted =
                cause.rsplit_once(", expected ").map(|(_, wanted)| format!("must be {wanted}"));
            let message = format!(
                "{} {}",
                conform::named(&at),
                wanted.unwrap_or(format!("cannot be read: {cause}"))
            );
            vec![DeploymentError::new(at, message, Remedy::Edit)]
        })
    }
}

fn differences_from_plan(
    outline: &Outline,
    plan: &Plan,
    program: &Program,
) -> Vec<DeploymentError> {
    let (ir, mut errors) = (program.ir(), Vec::new());
    if outline.plan_hash.as_ref().is_some_and(|reviewed| reviewed != plan.hash()) {
        let message = format!(
            "the deployment was reviewed for another plan; the graph's is now {}",
            plan.hash()
        );
        errors.push(DeploymentError::new("/planHash", message, Remedy::Update));
    }
    if let (Some(entity), None) = (ir.principal_entity_id, outline.authentication) {
        let message =
            format!("the graph's callers are `{entity}`, and `authentication` has no provider");
        errors.push(DeploymentError::new("/authentication", message, Remedy::Update));
    }
    if needs::has_cache(program) && outline.cache.is_none() {
        let message =
            "the policies declare a `serverCache`, and `cache` has no provider".to_owned();
        errors.push(DeploymentError::new("/cache", message, Remedy::Update));
    }
    for section in Section::ALL {
        let unbound = section
            .needed(program)
            .into_iter()
            .filter(|id| !section.bound(outline).contains_key(id.as_str()));
        errors.extend(unbound.map(|id| {
            let message = format!("`{id}` has no provider in `{}`", section.key());
            DeploymentError::new(pointer(&[section.key()]), message, Remedy::Update)
        }));
    }
    let needed = needs::grants(program);
    let missing: Vec<_> = needs::difference(&needed, &outline.grants).collect();
    for of_one in missing.chunk_by(|one, other| one.0 == other.0) {
        let (resource, operations) = (of_one[0].0, of_one.iter().map(|(_, operation)| *operation));
        let words = operations.clone().map(|operation| format!("{resource}:{operation}")).collect();
        let message =
            format!("`{resource}` lacks a grant for {}", operations.collect::<Vec<_>>().join(", "));
        errors.push(DeploymentError::new(
            pointer(&["grants", resource]),
            message,
            Remedy::Grant(words),
        ));
    }
    errors
}
