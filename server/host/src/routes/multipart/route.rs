//! One `multipart` policy, with all that it takes from the graph.

use std::collections::HashMap;
use std::sync::Arc;

use axiom_runtime::Program;
use axiom_runtime::telemetry::Telemetry;
use axiom_schema::Id;
use axiom_schema::graph::{Op, Parameter};
use axiom_schema::transport::Multipart;
use axum::http::Uri;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::content::MediaType;
use super::repeats::SentFiles;
use crate::routes::answer::Refusal;
use crate::routes::{OTHER, route_name};

/// For all the routes of one storage together.
const MAX_ACTIVE_UPLOADS: usize = 8;

pub(super) struct Route {
    pub policy: Multipart,
    /// The action's parameters that text parts may give.
    pub fields: Vec<Parameter>,
    /// What both the policy and the storage accept.
    pub media_types: Vec<MediaType>,
    pub max_bytes: u64,
    pub sent_files: SentFiles,
    places: Arc<Semaphore>,
}

impl Route {
    /// The error says what is wrong with the policy.
    pub(super) fn new(
        policy: &Multipart,
        program: &Program,
        places: &mut HashMap<Id, Arc<Semaphore>>,
    ) -> Result<Self, String> {
        let Multipart { path, action_id, storage_id, file_parameter_id, .. } = policy;
        let ir = program.ir();
        if !path.starts_with('/')
            || !path.is_ascii()
            || !path.parse::<Uri>().is_ok_and(|uri| uri.path() == path)
        {
            return Err(
                "needs a path like \"/uploads/receipt\", in ASCII and without a query".into()
            );
        }
        if route_name(path) != OTHER {
            return Err("has a path that the server uses itself".into());
        }
        let action = ir
            .actions
            .get(*action_id)
            .ok_or_else(|| format!("invokes `{action_id}`, no server action"))?;
        let inserts = |op: &Op| matches!(op, Op::IntegrationEffect { operation_id, .. } if program.insert_batch(*operation_id).is_some());
        if action.all_operations().any(inserts) {
            return Err(format!(
                "invokes `{action_id}`, whose `insertBatch` needs the request id that a form may lack"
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
            media_types.extend(
                storage.accepted_media_types.as_ref().is_none_or(is_listed).then_some(known),
            );
        }
        let max_bytes =
            policy.max_bytes().min(storage.max_size_bytes.map_or(u64::MAX, |bytes| bytes as u64));
        let places = places
            .entry(*storage_id)
            .or_insert_with(|| Arc::new(Semaphore::new(MAX_ACTIVE_UPLOADS)));
        Ok(Self {
            policy: policy.clone(),
            fields,
            media_types,
            max_bytes,
            sent_files: SentFiles::default(),
            places: Arc::clone(places),
        })
    }

    pub(super) fn report_level(&self, telemetry: &Telemetry) {
        let active = MAX_ACTIVE_UPLOADS - self.places.available_permits();
        telemetry.level("upload.active", self.policy.storage_id.as_str(), active);
    }

    pub(super) fn begin_upload(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        let place = Arc::clone(&self.places).try_acquire_owned();
        place.map_err(|_| {
            Refusal::busy(&format!("{MAX_ACTIVE_UPLOADS} uploads to this storage are in progress."))
        })
    }
}
