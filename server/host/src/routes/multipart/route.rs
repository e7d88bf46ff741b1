//! One `multipart` policy, with all that it takes from the graph.

use std::collections::HashMap;
use std::sync::Arc;

use axiom_runtime::Program;
use axiom_runtime::telemetry::Telemetry;
use axiom_schema::Id;
use axiom_schema::graph::{Op, Parameter};
use axiom_schema::transport::Multipart;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::content::MediaType;
use super::repeats::SentFiles;
use crate::paths;
use crate::routes::answer::HttpError;

/// The limit for all the routes of one storage together.
const MAX_ACTIVE_UPLOADS: usize = 8;

pub(super) struct Route {
    pub policy: Multipart,
    /// The action's parameters that text parts may give.
    pub fields: Vec<Parameter>,
    /// What both the policy and the storage accept.
    pub media_types: Vec<MediaType>,
    pub max_bytes: u64,
    pub sent_files: SentFiles,
    permits: Arc<Semaphore>,
}

impl Route {
    /// The error says what is wrong with the policy.
    pub(super) fn new(
        policy: &Multipart,
        program: &Program,
        permits: &mut HashMap<Id, Arc<Semaphore>>,
    ) -> Result<Self, String> {
        let Multipart { path, action_id, storage_id, file_parameter_id, .. } = policy;
        let ir = program.ir();
        if !paths::is_plain(path) {
            return Err(
                "needs a path like \"/uploads/receipt\", in ASCII and without a query".into()
            );
        }
        if paths::is_reserved(path) {
            return Err("has a path that the server uses itself".into());
        }
        let action = ir
            .actions
            .get(*action_id)
            .ok_or_else(|| format!("invokes `{action_id}`, no server action"))?;
        let inserts = |op: &Op| match op {
            Op::IntegrationEffect { operation_id, .. } => {
                program.insert_batch(*operation_id).is_some()
            }
            _ => false,
        };
        if action.all_operations().any(inserts) {
            return Err(format!(
                "invokes `{action_id}`, whose `insertBatch` needs the request id that a form may \
                 lack"
            ));
        }
        let storage = ir.storages.iter().find(|storage| storage.id == *storage_id);
        let storage =
            storage.ok_or_else(|| format!("stages in `{storage_id}`, which is no storage"))?;
        let (file, fields): (Vec<_>, _) =
            action.parameters.iter().cloned().partition(|it| it.id == *file_parameter_id);
        if file.is_empty() {
            return Err(format!(
                "gives its file to `{file_parameter_id}`, which is no parameter of `{action_id}`"
            ));
        }
        let mut media_types = Vec::new();
        for name in &policy.media_types {
            let known = MediaType::named(name)
                .ok_or_else(|| format!("accepts {name:?}, which cannot be checked"))?;
            let is_listed =
                |types: &Vec<String>| types.iter().any(|it| MediaType::named(it) == Some(known));
            if storage.accepted_media_types.as_ref().is_none_or(is_listed) {
                media_types.push(known);
            }
        }
        let max_bytes =
            policy.max_bytes().min(storage.max_size_bytes.map_or(u64::MAX, |bytes| bytes as u64));
        let permits = permits
            .entry(*storage_id)
            .or_insert_with(|| Arc::new(Semaphore::new(MAX_ACTIVE_UPLOADS)));
        Ok(Self {
            policy: policy.clone(),
            fields,
            media_types,
            max_bytes,
            sent_files: SentFiles::default(),
            permits: Arc::clone(permits),
        })
    }

    pub(super) fn report_level(&self, telemetry: &Telemetry) {
        let active = MAX_ACTIVE_UPLOADS - self.permits.available_permits();
        telemetry.level("upload.active", self.policy.storage_id.as_str(), active);
    }

    pub(super) fn begin_upload(&self) -> Result<OwnedSemaphorePermit, HttpError> {
        let permit = Arc::clone(&self.permits).try_acquire_owned();
        permit.map_err(|_| {
            HttpError::busy(&format!(
                "{MAX_ACTIVE_UPLOADS} uploads to this storage are in progress."
            ))
        })
    }
}
