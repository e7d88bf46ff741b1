//! `deployment.json`: binds one server plan to providers, and grants it their operations.

mod conform;
mod file;
mod limits;
mod needs;
mod open;
mod plan;
mod problem;
mod scaffold;

use axiom_providers::{Context, PersistenceConfig};
use axiom_runtime::Program;
use axiom_schema::ir::ServerIr;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

pub use conform::schema;
use file::{File, Outline, VERSION};
use needs::Section;
pub use plan::Plan;
use problem::pointer;
pub use problem::{Mend, Problem};

/// A deployment file of a version that we read. It is kept as written, so that an update loses
/// nothing.
#[derive(Clone)]
pub struct Deployment {
    document: Value,
}

impl Deployment {
    /// `document` is `text`, parsed.
    pub fn new(document: Value, text: &str) -> Result<Self, Vec<Problem>> {
        let mut problems = Vec::new();
        let mut refuse =
            |message: String| problems.push(Problem::new("/version", message, Mend::AsSaid));
        match document["version"].as_u64() {
            Some(VERSION) => conform::repeated_keys(text, "", &mut problems),
            Some(newer @ VERSION..) => {
                refuse(format!(
                    "the deployment has version {newer}, and this axiom reads {VERSION}; install a newer axiom"
                ));
            }
            _ => refuse(format!(
                "this is not a deployment file: its `version` must be the number {VERSION}"
            )),
        }
        if problems.is_empty() { Ok(Self { document }) } else { Err(problems) }
    }

    pub fn text(&self) -> String {
        format!("{:#}\n", self.document)
    }

    /// Where the state is kept, whatever plan the file is for and whatever else is wrong with it.
    pub fn persistence(&self) -> Result<PersistenceConfig, Vec<Problem>> {
        let mut document = serde_json::json!({"version": VERSION, "planHash": ""});
        if let Some(persistence) = self.document.get("persistence") {
            document["persistence"] = persistence.clone();
        }
        let problems = conform::problems(&document, None);
        if problems.is_empty() {
            Ok(Self { document }.read::<File>()?.persistence)
        } else {
            Err(problems)
        }
    }

    /// All that would refuse a start, as far as can be told without opening a provider. Without a
    /// `context`, the environment is not looked at.
    pub fn check(&self, plan: &Plan, program: &Program, context: Option<&Context>) -> Vec<Problem> {
        let ir = program.ir();
        let in_use = self.in_use(plan, ir);
        let mut problems = conform::problems(&in_use.document, context);
        if problems.iter().all(|problem| problem.mend != Mend::Edit) {
            match in_use.read::<File>() {
                Ok(file) => problems.extend(file.misfits(program)),
                Err(unreadable) => problems.extend(unreadable),
            }
        }
        if let Ok(outline) = self.read::<Outline>() {
            problems.splice(0..0, mismatches(&outline, plan, program));
        }
        problems
    }

    /// Without the bindings of resources that the plan no longer has.
    fn in_use(&self, plan: &Plan, ir: &ServerIr) -> Self {
        let mut document = self.document.clone();
        for section in Section::ALL {
            let needed = section.needed(plan, ir);
            if let Some(bound) = document.get_mut(section.key()).and_then(Value::as_object_mut) {
                bound.retain(|id, _| needed.iter().any(|needed| needed.as_str() == id));
            }
        }
        Self { document }
    }

    fn read<T: DeserializeOwned>(&self) -> Result<T, Vec<Problem>> {
        serde_path_to_error::deserialize(&self.document).map_err(|error| {
            let keys = error.path().iter().map(|step| match step {
                Segment::Seq { index } => index.to_string(),
                other => other.to_string(),
            });
            let at: String = keys.map(|key| pointer(&[&key])).collect();
            // What comes before "expected" quotes the value.
            let cause = error.inner().to_string();
            let wanted =
                cause.rsplit_once(", expected ").map(|(_, wanted)| format!("must be {wanted}"));
            let message = format!(
                "{} {}",
                conform::named(&at),
                wanted.unwrap_or(format!("cannot be read: {cause}"))
            );
            vec![Problem::new(at, message, Mend::Edit)]
        })
    }
}

fn mismatches(outline: &Outline, plan: &Plan, program: &Program) -> Vec<Problem> {
    let (ir, mut problems) = (program.ir(), Vec::new());
    if outline.plan_hash.as_ref().is_some_and(|reviewed| reviewed != plan.hash()) {
        let message = format!(
            "the deployment was reviewed for another plan; the graph's is now {}",
            plan.hash()
        );
        problems.push(Problem::new("/planHash", message, Mend::Update));
    }
    if let (Some(entity), None) = (ir.principal_entity_id, outline.authentication) {
        let message =
            format!("the graph's callers are `{entity}`, and `authentication` has no provider");
        problems.push(Problem::new("/authentication", message, Mend::Update));
    }
    if needs::has_cache(program) && outline.cache.is_none() {
        let message =
            "the policies declare a `serverCache`, and `cache` has no provider".to_owned();
        problems.push(Problem::new("/cache", message, Mend::Update));
    }
    for section in Section::ALL {
        let unbound = section
            .needed(plan, ir)
            .into_iter()
            .filter(|id| !section.bound(outline).contains_key(id.as_str()));
        problems.extend(unbound.map(|id| {
            let message = format!("`{id}` has no provider in `{}`", section.key());
            Problem::new(pointer(&[section.key()]), message, Mend::Update)
        }));
    }
    let needed = needs::grants(program);
    let missing: Vec<_> = needs::difference(&needed, &outline.grants).collect();
    for of_one in missing.chunk_by(|one, other| one.0 == other.0) {
        let (resource, operations) = (of_one[0].0, of_one.iter().map(|(_, operation)| *operation));
        let words = operations.clone().map(|operation| format!("{resource}:{operation}")).collect();
        let message =
            format!("`{resource}` lacks a grant for {}", operations.collect::<Vec<_>>().join(", "));
        problems.push(Problem::new(pointer(&["grants", resource]), message, Mend::Grant(words)));
    }
    problems
}
