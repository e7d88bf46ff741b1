//! A server that starts from a deployment file.
#![allow(dead_code, reason = "some of it serves only the tests that need a service")]

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Folder, GRAPH, Server, parse, principals};

pub const DEPLOYMENT: &str = "deployment.json";

/// The credential of one of the [`principals`], on a deployed server.
pub fn token(name: &str) -> String {
    format!("the-static-token-of-{name}")
}

/// Writes a [`DEPLOYMENT`] for the folder's [`GRAPH`], with every grant, a [`token`] for each
/// principal whose role the graph has, and idle integrations. Each key of `bindings` replaces the
/// file's.
#[track_caller]
pub fn deploy(folder: &Folder, bindings: Value) {
    _ = std::fs::remove_file(folder.path(DEPLOYMENT));
    folder.run(&["deployment", GRAPH]).exits(0);
    edit_deployment(folder, |file| {
        file["grants"] = file["grantsNeeded"].clone();
        for section in ["integrations", "sources"] {
            let bound = file.get_mut(section).and_then(Value::as_object_mut).into_iter().flatten();
            bound.for_each(|(_, binding)| *binding = json!({"provider": "scripted"}));
        }
        if let Some(authentication) = file.get_mut("authentication") {
            let (graph, principals) = (folder.read(GRAPH), principals());
            let tokens: Vec<_> = (principals.as_object().unwrap().iter())
                .filter(|(_, principal)| graph.contains(&principal["field_user_role"].to_string()))
                .map(|(name, principal)| json!({"token": {"env": format!("TOKEN_{name}")}, "principal": principal}))
                .collect();
            *authentication = json!({"provider": "staticTokens", "tokens": tokens});
        }
        file.as_object_mut().unwrap().extend(bindings.as_object().unwrap().clone());
    });
}

pub fn edit_deployment(folder: &Folder, edit: impl FnOnce(&mut Value)) {
    let mut file = parse(&folder.read(DEPLOYMENT));
    edit(&mut file);
    folder.write(DEPLOYMENT, format!("{file:#}\n"));
}

impl Server {
    /// Serves what [`deploy`] wrote, with `variables` in its environment.
    #[track_caller]
    pub fn deployed(folder: &Folder, variables: &[(&str, &str)]) -> Self {
        Self::spawn(&mut Self::deployed_command(folder, variables))
    }

    pub fn deployed_command(folder: &Folder, variables: &[(&str, &str)]) -> Command {
        let mut command = Self::command(folder, &["--deployment", DEPLOYMENT]);
        command.envs(
            principals()
                .as_object()
                .unwrap()
                .keys()
                .map(|name| (format!("TOKEN_{name}"), token(name))),
        );
        command.envs(variables.iter().copied());
        command
    }
}
