//! `outbound`, `serverCache` and `batchPolicy`: how an integration operation is called.

use axiom_schema::graph::{OperationMode, Parameter, Type};
use axiom_schema::transport::{BatchPolicy, Isolation, Method, Outbound, Safety, ServerCache};
use axiom_syntax::graph::{PolicyKey, TransportPolicy};

use super::{Check, is_scalar, spelling};
use crate::rule::INEFFECTIVE_SETTING;
use crate::rule::{self, POLICY_CONFLICT, POLICY_TYPE_MISMATCH, UNSAFE_RETRY};

impl<'a> Check<'a> {
    pub(super) fn outbound(&mut self, outbound: &Outbound) {
        let Outbound { operation_id, method, .. } = outbound;
        self.remote_path(&outbound.path);
        self.safety(outbound);
        let Some((parameters, result_type)) = self.policy_operation(operation_id, None) else {
            return;
        };
        self.idempotency_field(outbound, parameters);
        if matches!(method, Method::Get | Method::Head) {
            for Parameter { id, value_type, .. } in parameters {
                if let Some(found) = value_type.as_ref().filter(|found| !is_scalar(found)) {
                    let message = format!(
                        "`{method}` sends its arguments as query values, and `{id}` is {found}"
                    );
                    self.report(&POLICY_TYPE_MISMATCH, method, message)
                        .help("Use a method with a body, or give the operation scalar parameters.");
                }
            }
        }
        if *method == Method::Head && !result_type.is_optional() {
            let message = format!(
                "`head` answers `null`, and the result of `{operation_id}` is {result_type}"
            );
            self.report(&POLICY_TYPE_MISMATCH, method, message)
                .help("Use `get`, or make the result type optional.");
        }
    }

    fn remote_path(&mut self, path: &String) {
        if let Err(cause) = spelling::remote_path(path) {
            self.report(&rule::INVALID_POLICY_VALUE, path, format!("this path {cause}"))
                .help("Write a path such as `/items/lookup`. The deployment gives the origin.");
        }
    }

    fn safety(&mut self, outbound: &Outbound) {
        let Outbound { method, safety, attempts, .. } = outbound;
        let allowed = match safety {
            Safety::Safe => Some([Method::Get, Method::Head]),
            Safety::Idempotent => Some([Method::Put, Method::Delete]),
            _ => None,
        };
        if let Some([one, other]) = allowed.filter(|allowed| !allowed.contains(method)) {
            self.report(
                &UNSAFE_RETRY,
                safety,
                format!("`{safety}` is for `{one}` and `{other}`, not for `{method}`"),
            );
        }
        let Some(written) = attempts.as_ref().filter(|_| outbound.attempts() > 1) else { return };
        let waits = outbound.backoff_ms() * ((1 << (outbound.attempts() - 1)) - 1);
        if *safety == Safety::Unsafe {
            self.report(
                &UNSAFE_RETRY,
                written,
                format!("an `unsafe` call has one attempt, not {written}"),
            );
        } else if waits >= outbound.timeout_ms() {
            let deadline = outbound.timeout_ms();
            let message = format!(
                "the last attempt comes after {waits} ms of waiting, and the deadline is \
                 {deadline} ms"
            );
            self.report(&INEFFECTIVE_SETTING, written, message)
                .help("Raise `timeoutMs`, or lower `backoffMs`.");
        }
    }

    fn idempotency_field(&mut self, outbound: &Outbound, parameters: &'a [Parameter]) {
        match (&outbound.safety, &outbound.idempotency_field) {
            (Safety::IdempotencyKey, Some(id)) => {
                let is_key = |it: &Parameter| it.required && it.value_type == Some(Type::STRING);
                if self
                    .policy_parameter(id, outbound.operation_id, parameters)
                    .is_some_and(|it| !is_key(it))
                {
                    self.report(
                        &POLICY_TYPE_MISMATCH,
                        id,
                        format!("a key is a required string, and `{id}` is not"),
                    );
                }
            }
            (safety @ Safety::IdempotencyKey, None) => {
                self.report(&UNSAFE_RETRY, safety, "`idempotencyKey` needs an `idempotencyField`")
                    .help("Name the required string parameter that holds the key.");
            }
            (safety, Some(id)) => {
                self.report(
                    &POLICY_CONFLICT,
                    id,
                    format!("`idempotencyField` is for `idempotencyKey`, not `{safety}`"),
                );
            }
            (_, None) => {}
        }
    }

    pub(super) fn server_cache(&mut self, cache: &ServerCache) {
        self.policy_operation(&cache.operation_id, Some(OperationMode::Query));
        for id in &cache.invalidate_on {
            self.server_action(id, false);
        }
        match (&cache.isolation, &cache.tenant_field_id) {
            (Isolation::Tenant, Some(id)) => {
                if let Some((found, _)) =
                    self.principal_field(id).filter(|(found, _)| !is_scalar(found))
                {
                    self.report(
                        &POLICY_TYPE_MISMATCH,
                        id,
                        format!("a tenant is a scalar, and `{id}` is {found}"),
                    );
                }
            }
            (isolation @ Isolation::Tenant, None) => {
                self.report(&POLICY_CONFLICT, isolation, "`tenant` needs a `tenantFieldId`")
                    .help("Name the principal's field that holds the tenant.");
            }
            (isolation, Some(id)) => {
                self.report(
                    &POLICY_CONFLICT,
                    id,
                    format!("`tenantFieldId` is for `tenant`, not `{isolation}`"),
                );
            }
            (_, None) => {}
        }
        self.public_cache(cache);
    }

    pub(super) fn batch_policy(&mut self, batch: &BatchPolicy) {
        let id = &batch.operation_id;
        self.policy_operation(id, Some(OperationMode::Query));
        self.remote_path(&batch.batch_path);
        if let Some(TransportPolicy::Outbound(outbound)) =
            self.read.policy(PolicyKey::Outbound, *id)
            && outbound.safety == Safety::Unsafe
        {
            self.report(
                &POLICY_CONFLICT,
                id,
                format!("only reads are batched, and `outbound` calls `{id}` `unsafe`"),
            );
        }
    }
}
