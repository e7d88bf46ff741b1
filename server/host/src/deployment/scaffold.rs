//! Writes a first deployment, and carries one over to another plan. Neither grants anything.

use axiom_runtime::Program;
use axiom_schema::Id;
use axiom_schema::ir::{EntityNode, ServerIr};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::file::{Outline, VERSION};
use super::needs::{self, Section};
use super::{Deployment, DeploymentError, Plan};

impl Deployment {
    /// A first deployment for `plan`, and a line for each provider that it proposes.
    pub fn scaffold(plan: &Plan, program: &Program) -> (Self, Vec<String>) {
        let (provider, persistence) = if program.policies().insert_batch.is_empty() {
            ("sqlite", json!({"provider": "sqlite"}))
        } else {
            ("postgres", json!({"provider": "postgres", "url": {"env": "DATABASE_URL"}}))
        };
        let document =
            json!({"version": VERSION, "planHash": plan.hash(), "persistence": persistence});
        let mut deployment = Self { document };
        let mut changes = vec![format!("proposed {provider} for `persistence`")];
        changes.extend(deployment.carry_over(Outline::default(), plan, program));
        (deployment, changes)
    }

    /// Keeps every binding, and the grants that are still needed. Returns what changed, a line
    /// each.
    pub fn update(
        &mut self,
        plan: &Plan,
        program: &Program,
    ) -> Result<Vec<String>, Vec<DeploymentError>> {
        Ok(self.carry_over(self.read()?, plan, program))
    }

    /// Grants all that the plan needs of `RESOURCE`, or one `RESOURCE:OPERATION`. Returns what is
    /// newly granted, or why nothing is. Call it after an update.
    pub fn grant(&mut self, word: &str, program: &Program) -> Result<Vec<String>, String> {
        let (needed, none) = (needs::grants(program), Default::default());
        let all = || {
            needs::difference(&needed, &none).map(|it| (it.0, it.1, format!("{}:{}", it.0, it.1)))
        };
        let meant: Vec<_> =
            all().filter(|(resource, _, whole)| [*resource, whole].contains(&word)).collect();
        if meant.is_empty() {
            let words: Vec<_> = all().map(|(.., whole)| whole).collect();
            let needs = if words.is_empty() { "none".into() } else { words.join(", ") };
            return Err(format!("the plan needs no grant `{word}`; it needs {needs}"));
        }
        let mut grants =
            self.read::<Outline>().map_err(|mut errors| errors.remove(0).message)?.grants;
        let mut changes = Vec::new();
        for (resource, operation, whole) in meant {
            let granted = grants.entry(resource.to_owned()).or_default();
            if !granted.iter().any(|granted| granted == operation) {
                granted.push(operation.to_owned());
                changes.push(format!("granted {whole}"));
            }
        }
        self.document["grants"] = json!(grants);
        Ok(changes)
    }

    fn carry_over(&mut self, mut old: Outline, plan: &Plan, program: &Program) -> Vec<String> {
        let (ir, mut changes) = (program.ir(), Vec::new());
        if old.plan_hash.as_ref().is_some_and(|reviewed| reviewed != plan.hash()) {
            changes.push(format!("the plan has changed, and is now {}", plan.hash()));
        }
        self.document["planHash"] = plan.hash().into();
        let principal = ir.entities.iter().find(|entity| Some(entity.id) == ir.principal_entity_id);
        if let (Some(principal), None) = (principal, old.authentication) {
            self.document["authentication"] = propose_jwt(principal, ir);
            changes.push("proposed jwt for `authentication`".into());
        }
        if needs::has_cache(program) && old.cache.is_none() {
            self.document[needs::CACHE] = json!({"provider": "memoryCache"});
            changes.push("proposed memoryCache for `cache`".into());
        }
        for section in Section::ALL {
            let (key, needed, bound) =
                (section.key(), section.needed(program), section.bound(&old));
            for id in needed.iter().filter(|id| !bound.contains_key(id.as_str())) {
                let proposal = propose(section, *id, &self.document.to_string());
                changes.push(format!(
                    "proposed {} for `{key}.{id}`",
                    proposal["provider"].as_str().unwrap_or_default()
                ));
                self.document[key][id.as_str()] = proposal;
            }
            let unused =
                bound.keys().filter(|id| needed.iter().all(|needed| needed.as_str() != *id));
            changes
                .extend(unused.map(|id| format!("kept `{key}.{id}`, which the plan does not use")));
        }

        let needed = needs::grants(program);
        let mut tell = |what: &str, one, other| {
            changes.extend(
                needs::difference(one, other)
                    .map(|(resource, operation)| format!("{what} {resource}:{operation}")),
            );
        };
        tell("the plan now needs", &needed, &old.grants_needed);
        // A grant that the plan does not need is revoked, or a later plan could use it without a
        // review.
        tell("revoked the unneeded", &old.grants, &needed);
        old.grants.retain(|resource, operations| {
            operations.retain(|operation| {
                needed.get(resource).is_some_and(|needed| needed.contains(operation))
            });
            !operations.is_empty()
        });
        self.document["grantsNeeded"] = json!(needed);
        self.document["grants"] = json!(old.grants);
        changes
    }
}

/// Proposes a provider for a resource. It names no environment variable that occurs in `written`,
/// since two ids can give the same name and would then share an origin.
fn propose(section: Section, id: Id, written: &str) -> Value {
    let letter = |letter: char| {
        if letter.is_ascii_alphanumeric() { letter.to_ascii_uppercase() } else { '_' }
    };
    let name: String = id.as_str().trim_start_matches("integration_").chars().map(letter).collect();
    let variable = |what: &str| {
        let first = format!("AXIOM_{name}_{what}");
        let mut names =
            std::iter::once(first.clone()).chain((2..).map(|number| format!("{first}_{number}")));
        json!({"env": names.find(|name| !written.contains(&format!("\"{name}\"")))})
    };
    match section {
        Section::Storages => json!({"provider": "localDirectory"}),
        Section::Integrations => json!({
            "provider": "httpClient",
            "origin": variable("ORIGIN"),
            "credential": variable("CREDENTIAL"),
            "allowLoopback": variable("ALLOW_LOOPBACK"),
            "idempotencySupported": variable("IDEMPOTENCY_SUPPORTED"),
        }),
        Section::Sources => json!({"provider": "mqtt", "origin": variable("BROKER")}),
    }
}

/// The identity comes from `sub`, and `field_user_role` from `role`.
fn propose_jwt(principal: &EntityNode, ir: &ServerIr) -> Value {
    let claims = principal.fields.iter().map(|field| {
        let label = field.name.as_deref().map(|name| name.to_lowercase().replace(' ', "_"));
        let last_word = || field.id.as_str().rsplit('_').next().unwrap_or_default().to_owned();
        let is_identity = Some(field.id) == principal.identity_field_id;
        (
            field.id.as_str(),
            if is_identity { "sub".to_owned() } else { label.unwrap_or_else(last_word) },
        )
    });
    json!({
        "provider": "jwt",
        "algorithm": "RS256",
        "key": {"env": "AXIOM_JWT_KEY"},
        "issuer": "https://login.example.com",
        "audience": if ir.id.is_empty() { "axiom" } else { &ir.id },
        "claims": claims.collect::<IndexMap<_, _>>(),
    })
}
