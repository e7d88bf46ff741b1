//! The cursor with which a live query is resumed. Nothing is replayed, so it holds no position.

use aws_lc_rs::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use axiom_engine::BoundQuery;
use axiom_schema::Diagnostic;

use crate::Program;
use crate::authority::cursors::Sealer;

const PURPOSE: &str = "axiom.live-query-cursor.v1";

pub(super) struct LiveCursor {
    /// The number in the subscription's id.
    pub subscription: u64,
    program_digest: u64,
    binding_digest: [u8; SHA256_OUTPUT_LEN],
}

impl LiveCursor {
    pub(super) fn new(subscription: u64, program: &Program, query: &BoundQuery) -> Self {
        let mut binding_digest = [0; _];
        binding_digest.copy_from_slice(digest(&SHA256, query.binding().as_bytes()).as_ref());
        Self { subscription, program_digest: program.digest(), binding_digest }
    }

    pub(super) fn seal(&self, sealer: &Sealer) -> String {
        let numbers = [self.subscription, self.program_digest].map(u64::to_be_bytes);
        let contents = [numbers.as_flattened(), &self.binding_digest].concat();
        sealer.seal(PURPOSE, contents).expect("the contents are short")
    }

    pub(super) fn open(sealer: &Sealer, cursor: &str) -> Option<Self> {
        let contents = sealer.open(PURPOSE, cursor)?;
        let (subscription, rest) = contents.split_first_chunk()?;
        let (program_digest, binding_digest) = rest.split_first_chunk()?;
        Some(Self {
            subscription: u64::from_be_bytes(*subscription),
            program_digest: u64::from_be_bytes(*program_digest),
            binding_digest: binding_digest.try_into().ok()?,
        })
    }

    /// Whether it resumes this query, with these arguments and for this caller.
    pub(super) fn check(&self, program: &Program, query: &BoundQuery) -> Result<(), Diagnostic> {
        let expected = Self::new(self.subscription, program, query);
        if self.binding_digest != expected.binding_digest {
            return Err(invalid());
        }
        if self.program_digest != expected.program_digest {
            let message = "The cursor is from another version of the application. Open the live \
                           query anew.";
            return Err(Diagnostic::error("LIVE_QUERY_CURSOR_INCOMPATIBLE", message));
        }
        Ok(())
    }
}

pub(super) fn invalid() -> Diagnostic {
    let message = "The cursor is not one that this live query gave to this caller for these \
                   arguments. Open it anew.";
    Diagnostic::error("LIVE_QUERY_CURSOR_INVALID", message)
}
