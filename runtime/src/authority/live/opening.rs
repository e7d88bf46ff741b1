//! The turn that opens or resumes a live query.

use std::sync::Arc;

use axiom_engine::BoundQuery;
use axiom_schema::protocol::LiveRequest;
use axiom_schema::{Diagnostic, Id};

use super::bodies::{Shape, bytes_of};
use super::cursor::{self, LiveCursor};
use super::mailbox::{LiveStream, Mailbox};
use super::stream::Stream;
use super::{checks, subscription_id, ticks};
use crate::authority::Authority;
use crate::authority::codes::{as_denial, stopped};
use crate::authority::core::{Work, admit};
use crate::authority::cursors::Sealer;
use crate::{Program, Value};

/// About what a stream takes apart from its request, its result and its messages.
const STREAM_BYTES: usize = 1024;

type Reply = Box<dyn FnOnce(Result<LiveStream, Diagnostic>) + Send>;

impl Authority {
    /// Opens a live query, or resumes one if the request has a cursor. `wake` is called whenever
    /// the stream has got a message, and must not block. A refusal is unfiltered.
    pub fn open_live_query(
        &mut self,
        request: LiveRequest<Value>,
        wake: impl Fn() + Send + 'static,
        reply: impl FnOnce(Result<LiveStream, Diagnostic>) + Send + 'static,
    ) {
        admit(self, request.credential.clone(), move |authority, principal| {
            let (wake, reply) = (Box::new(wake), Box::new(reply));
            match principal {
                Ok(principal) => {
                    let work = Opening { request, principal, wake, reply, decision: None };
                    authority.core.queue.push(Box::new(work));
                }
                Err(why) => {
                    let why = as_denial(why, authority.core.program.query_id(&request.query_id));
                    refuse(authority, &request.query_id, reply, why);
                }
            }
        });
    }

    /// Answers whether a credential is accepted, for a host that takes one with a connection.
    pub fn check_credential(
        &mut self,
        credential: Option<String>,
        reply: impl FnOnce(Result<(), Diagnostic>) + Send + 'static,
    ) {
        admit(self, credential, |_, principal| reply(principal.map(drop)));
    }
}

fn refuse(authority: &Authority, query_id: &str, reply: Reply, why: Diagnostic) {
    let Authority { core, live, .. } = authority;
    live.count(core, core.program.query_id(query_id), "refused");
    reply(Err(why));
}

struct Opening {
    request: LiveRequest<Value>,
    principal: Value,
    wake: Box<dyn Fn() + Send>,
    reply: Reply,
    decision: Option<Result<Admitted, Diagnostic>>,
}

struct Admitted {
    query: BoundQuery,
    sealer: Arc<Sealer>,
    /// The subscription that it resumes.
    resumed: Option<u64>,
}

impl Opening {
    fn judge(&self, authority: &mut Authority) -> Result<Admitted, Diagnostic> {
        let Authority { core, cursors, live, .. } = authority;
        let LiveRequest { query_id, arguments, cursor, .. } = &self.request;
        let open = |text| cursors.sealer(core).and_then(|sealer| LiveCursor::open(&sealer, text));
        let resumed = match cursor.as_deref().map(open) {
            Some(None) => return Err(cursor::invalid()),
            opened => opened.flatten(),
        };
        let query = checks::bind(core, query_id, arguments, self.principal.clone())?;
        if let Some(cursor) = &resumed {
            cursor.check(&core.program, &query)?;
        }
        live.snapshots.is_wanted = true;
        let resumed = resumed.map(|cursor| cursor.subscription);
        Ok(Admitted { query, sealer: cursors.stage_sealer(core), resumed })
    }
}

impl Work for Opening {
    fn kind(&self) -> &'static str {
        "live-open"
    }

    fn subject(&self, program: &Program) -> Option<Id> {
        program.query_id(&self.request.query_id)
    }

    fn waits_in_line(&self) -> bool {
        true
    }

    fn decide(&mut self, authority: &mut Authority) {
        self.decision = Some(self.judge(authority));
    }

    fn conclude(self: Box<Self>, authority: &mut Authority) {
        let Self { request, principal, wake, reply, decision } = *self;
        let LiveRequest { query_id, arguments, credential, .. } = request;
        let Authority { core, live, .. } = authority;
        let request_bytes = STREAM_BYTES
            + bytes_of([&arguments, &principal])
            + credential.as_ref().map_or(0, String::len);
        let admitted = match decision.expect("work is decided before it is concluded") {
            Ok(_) if core.admission.is_stopped() => Err(stopped()),
            Ok(admitted) => {
                live.usage.admit(core, &principal, request_bytes).map(|permit| (admitted, permit))
            }
            Err(why) => Err(why),
        };
        let (Admitted { query, sealer, resumed }, permit) = match admitted {
            Ok(admitted) => admitted,
            Err(why) => return refuse(authority, &query_id, reply, why),
        };

        live.last_number += 1;
        let (number, handle, shape) = (live.last_number, core.handle(), Shape::of(&query));
        let subscription = resumed.unwrap_or(number);
        let close = move || handle.post(move |it| it.live.end(&it.core, number, None));
        let (mailbox, listener) = Mailbox::new(subscription_id(subscription), wake, close);
        let view = checks::take_view(live, core, query, principal, &sealer, subscription);
        live.join(view.watch, number);
        let stream = Stream {
            subscription,
            shape,
            arguments,
            credential,
            is_resumed: resumed.is_some(),
            view,
            told: Default::default(),
            checks: Default::default(),
            mailbox,
            permit,
        };
        live.streams.insert(number, stream);
        live.checks.add_for_news(&mut live.streams, number);
        live.count(core, Some(shape.query_id), "opened");
        ticks::add(authority, number);
        reply(Ok(listener));
    }

    fn abort(self: Box<Self>, authority: &mut Authority, why: Diagnostic) {
        refuse(authority, &self.request.query_id, self.reply, why);
    }
}
