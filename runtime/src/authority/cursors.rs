//! Seals cursors, so that a caller can neither read nor forge one.
//!
//! The store keeps the secret, so a cursor outlasts a restart and works on every instance. The
//! first turn that needs the secret stages it. Of two instances that do so at once, one loses the
//! conflict, and finds the other's secret when it decides again.

use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::core::Core;
use crate::adapter::{EntryKey, Fact, SealText};

/// Contents are padded to a power of two from this size, so that a cursor's length tells little.
const MIN_PADDED_BYTES: usize = 128;
/// The longest cursor still fits the body of a request.
pub(super) const MAX_PADDED_BYTES: usize = 256 << 10;
/// Ends the contents. Only zeros follow it.
const END_MARK: u8 = 0x80;
const TAG_BYTES: usize = 16;

/// The sealer of the secret that was last seen in the store.
#[derive(Default)]
pub(super) struct Cursors(Option<(SealText, Arc<Sealer>)>);

impl Cursors {
    /// `None` while the store has no secret, so that no cursor is valid.
    pub(super) fn sealer(&mut self, core: &Core) -> Option<Arc<Sealer>> {
        let Fact::Seal(secret) = core.ledger.get(&EntryKey::of_cursor_secret())? else {
            return None;
        };
        self.0.take_if(|(known, _)| known != secret);
        let (_, sealer) = self.0.get_or_insert_with(|| (secret.clone(), Sealer::new(secret)));
        Some(Arc::clone(sealer))
    }

    /// Stages a secret if the store has none. What this seals may leave only once the turn is
    /// durable.
    pub(super) fn stage_sealer(&mut self, core: &mut Core) -> Arc<Sealer> {
        if let Some(sealer) = self.sealer(core) {
            return sealer;
        }
        let mut random = [0; 32];
        aws_lc_rs::rand::fill(&mut random).expect("the system gives random bytes");
        let secret = SealText(BASE64_URL_SAFE_NO_PAD.encode(random).into());
        let sealer = Sealer::new(&secret);
        core.stage_fact(EntryKey::of_cursor_secret(), Some(Fact::Seal(secret)));
        sealer
    }
}

/// AES-GCM-SIV derives a key for each nonce and tolerates a nonce that repeats, so one secret can
/// seal any number of cursors, and the nonces need no strong source.
pub(super) struct Sealer(LessSafeKey);

impl Sealer {
    fn new(secret: &SealText) -> Arc<Self> {
        let key = digest(&SHA256, secret.0.as_bytes());
        let key = UnboundKey::new(&AES_256_GCM_SIV, key.as_ref()).expect("the key has 256 bits");
        Arc::new(Self(LessSafeKey::new(key)))
    }

    /// A cursor that opens only for the same `purpose`. `None` if the contents are too long.
    pub(super) fn seal(&self, purpose: &str, mut contents: Vec<u8>) -> Option<String> {
        let padded = (contents.len() + 1).next_power_of_two().max(MIN_PADDED_BYTES);
        if padded > MAX_PADDED_BYTES {
            return None;
        }
        contents.reserve_exact(padded + TAG_BYTES + NONCE_LEN - contents.len());
        contents.push(END_MARK);
        contents.resize(padded, 0);
        let mut nonce = [0; NONCE_LEN];
        fastrand::fill(&mut nonce);
        let (once, purpose) = (Nonce::assume_unique_for_key(nonce), Aad::from(purpose));
        self.0.seal_in_place_append_tag(once, purpose, &mut contents).ok()?;
        contents.extend(nonce);
        Some(BASE64_URL_SAFE_NO_PAD.encode(contents))
    }

    /// The contents of a cursor that this secret sealed for this `purpose`.
    pub(super) fn open(&self, purpose: &str, cursor: &str) -> Option<Vec<u8>> {
        // Few lengths are possible, so most wrong cursors are refused unread.
        let padded = (cursor.len() * 3 / 4).checked_sub(TAG_BYTES + NONCE_LEN)?;
        if !padded.is_power_of_two() || !(MIN_PADDED_BYTES..=MAX_PADDED_BYTES).contains(&padded) {
            return None;
        }
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?;
        let (sealed, nonce) = bytes.split_last_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let contents = self.0.open_in_place(nonce, Aad::from(purpose), sealed).ok()?;
        let length = contents.iter().rposition(|byte| *byte == END_MARK)?;
        bytes.truncate(length);
        Some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sealer(secret: &str) -> Arc<Sealer> {
        Sealer::new(&SealText(secret.into()))
    }

    #[test]
    fn contents_come_back_whole_and_their_length_shows_only_roughly() {
        let (sealer, mut lengths) = (sealer("one"), Vec::new());
        for length in (0..600).chain([MAX_PADDED_BYTES - 1]) {
            let contents: Vec<u8> = [END_MARK, 0, 7].into_iter().cycle().take(length).collect();
            let cursor = sealer.seal("pages", contents.clone()).unwrap();
            assert_eq!(sealer.open("pages", &cursor), Some(contents));
            lengths.push(cursor.len());
        }
        lengths.dedup();
        assert_eq!(lengths, [208, 379, 720, 1403, 349_563]);
        assert_eq!(sealer.seal("pages", vec![0; MAX_PADDED_BYTES]), None);
    }

    #[test]
    fn a_cursor_opens_only_unaltered_under_its_secret_and_for_its_purpose() {
        let (sealer, other) = (sealer("one"), sealer("two"));
        let cursor = sealer.seal("pages", b"salary".into()).unwrap();
        assert_ne!(sealer.seal("pages", b"salary".into()).unwrap(), cursor);
        assert_eq!((other.open("pages", &cursor), sealer.open("page", &cursor)), (None, None));
        for at in 0..cursor.len() {
            let mut altered = cursor.clone();
            altered.replace_range(at..=at, if &cursor[at..=at] == "A" { "B" } else { "A" });
            assert_eq!(sealer.open("pages", &altered), None);
            assert_eq!(sealer.open("pages", &cursor[..at]), None);
        }
    }
}
