//! From a deployment to all that a host is started with.

use std::collections::HashMap;
use std::slice::from_ref;
use std::sync::Arc;

use axiom_providers::{Context, SetupError};
use axiom_runtime::Program;
use axiom_runtime::adapter::{Adapters, SystemClock, Timers};
use axiom_runtime::authority::Settings;
use axiom_schema::ir::ServerIr;
use axiom_schema::{Id, nearest};
use indexmap::IndexMap;

use super::error::{DeploymentError, Remedy, pointer};
use super::file::{DeliveryIdConfig, File, Origin, WebhookConfig};
use super::needs::Section;
use super::{Deployment, Plan, conform};
use crate::routes::{self, Webhooks};
use crate::{DeliveryId, Setup, Webhook};

impl Deployment {
    /// Opens no provider unless [`check`](Self::check) finds nothing, and then tries them all.
    pub fn open(
        &self,
        plan: &Plan,
        program: Arc<Program>,
        context: &Context,
    ) -> Result<Setup, Vec<DeploymentError>> {
        let ir = program.ir();
        let errors = self.check(plan, &program, Some(context));
        if !errors.is_empty() {
            return Err(errors);
        }
        let file: File = self.in_use(&program).read()?;
        let mut failed = Errors(Vec::new());
        let persistence =
            failed.check(&["persistence"], file.persistence.open_for(context, &program));
        let authenticator = (file.authentication.as_ref())
            .and_then(|it| failed.check(&["authentication"], it.open(context, &program)));
        let blob_stores = failed.open_section(Section::Storages, &file.storages, |it, id| {
            it.open(context, program.first_id(id))
        });
        let integrations =
            failed.open_section(Section::Integrations, &file.integrations, |it, id| {
                it.open(context, &program, id)
            });
        let sources = failed
            .open_section(Section::Sources, &file.sources, |it, id| it.open(context, &program, id));
        let webhooks = failed.open_list("webhooks", &file.webhooks, |webhook| {
            webhook.open(context.read(&webhook.secret)?, ir)
        });
        let origins = failed
            .open_list("allowedOrigins", &file.allowed_origins, |origin| origin.open(context));
        let Some(persistence) = persistence.filter(|_| failed.0.is_empty()) else {
            return Err(failed.0);
        };

        for (id, _) in file
            .storages
            .iter()
            .filter(|(_, config)| persistence.is_shared() && !config.is_shared())
        {
            tracing::warn!(
                storageId = id,
                "no other instance can see this storage's files; a fleet needs `s3`"
            );
        }
        let mut adapters =
            Adapters::new(persistence, Timers::new(Arc::new(SystemClock::default())));
        (adapters.authenticator, adapters.blob_stores) = (authenticator, blob_stores);
        (adapters.integrations, adapters.sources) = (integrations, sources);
        let mut setup = Setup::new(program, adapters);
        (setup.http.webhooks, setup.http.allowed_origins) = (webhooks, origins);
        file.limits.apply(&mut setup.http);
        setup.settings = Settings::for_server(&setup.program);
        file.authority.apply(&mut setup.settings);
        file.sweep.apply(&mut setup.sweep);
        Ok(setup)
    }
}

impl File {
    /// What the schema allows and a start would refuse, whatever the environment holds.
    pub(super) fn errors(&self, program: &Program) -> Vec<DeploymentError> {
        let (ir, mut failed, mut earlier) = (program.ir(), Errors(Vec::new()), Vec::new());
        failed.check(&["persistence"], self.persistence.fit_error(program).map_or(Ok(()), Err));
        for cause in
            self.authentication.iter().flat_map(|authentication| authentication.fit_errors(program))
        {
            failed.check::<()>(&["authentication"], Err(SetupError(cause)));
        }
        failed.open_list("webhooks", &self.webhooks, |webhook| {
            earlier.push(webhook.open("a stand-in for the secret", ir)?);
            Webhooks::new(&earlier, ir).inspect_err(|_| drop(earlier.pop()))
        });
        failed.open_list("allowedOrigins", &self.allowed_origins, |origin| match origin {
            Origin::Written(origin) => routes::origins(from_ref(origin)).map(drop),
            Origin::Named(_) => Ok(()),
        });
        failed.0
    }
}

/// Collects the errors of the things that could not be opened, so that all are told at once.
struct Errors(Vec<DeploymentError>);

impl Errors {
    fn check<T>(&mut self, keys: &[&str], opened: Result<T, SetupError>) -> Option<T> {
        let at = pointer(keys);
        match opened {
            Ok(opened) => Some(opened),
            Err(cause) => {
                let message = format!("{}: {cause}", conform::named(&at));
                self.0.push(DeploymentError::new(at, message, Remedy::InMessage));
                None
            }
        }
    }

    fn open_section<C, T>(
        &mut self,
        section: Section,
        configs: &IndexMap<String, C>,
        open: impl Fn(&C, Id) -> Result<T, SetupError>,
    ) -> HashMap<Id, T> {
        let mut bound = HashMap::new();
        for (key, config) in configs {
            let id = Id::new(key);
            if let Some(opened) = self.check(&[section.key(), key], open(config, id)) {
                bound.insert(id, opened);
            }
        }
        bound
    }

    fn open_list<C, T>(
        &mut self,
        key: &str,
        configs: &[C],
        mut open: impl FnMut(&C) -> Result<T, SetupError>,
    ) -> Vec<T> {
        let mut all = Vec::new();
        for (index, config) in configs.iter().enumerate() {
            all.extend(self.check(&[key, &index.to_string()], open(config)));
        }
        all
    }
}

impl WebhookConfig {
    fn event(&self, ir: &ServerIr) -> Result<Id, SetupError> {
        let events = || ir.events.iter().map(|event| event.id);
        events().find(|id| id.as_str() == self.event_id).ok_or_else(|| {
            let guess = nearest(&self.event_id, events().map(Id::as_str));
            let guess = guess.map(|guess| format!("; did you mean `{guess}`?")).unwrap_or_default();
            SetupError(format!("the graph has no event `{}`{guess}", self.event_id))
        })
    }

    fn open(&self, secret: &str, ir: &ServerIr) -> Result<Webhook, SetupError> {
        let delivery_id = match &self.delivery_id {
            DeliveryIdConfig::Field(key) => DeliveryId::Field(key.clone()),
            DeliveryIdConfig::SignedHeader(name) => DeliveryId::SignedHeader(name.clone()),
            DeliveryIdConfig::Header(name) => DeliveryId::Header(name.clone()),
        };
        let mut webhook =
            Webhook::new(self.path.clone(), secret.into(), self.event(ir)?, delivery_id);
        webhook.signature_header =
            self.signature_header.clone().unwrap_or(webhook.signature_header);
        Ok(webhook)
    }
}

impl Origin {
    fn open(&self, context: &Context) -> Result<String, SetupError> {
        match self {
            Self::Written(origin) => Ok(origin.clone()),
            Self::Named(variable) => {
                let origin = context.read(variable)?.to_owned();
                // The host's own error would quote the value.
                let cause = format!(
                    "{} must hold one exact origin, like https://app.example.com",
                    variable.env
                );
                routes::origins(from_ref(&origin)).map(|_| origin).map_err(|_| SetupError(cause))
            }
        }
    }
}
