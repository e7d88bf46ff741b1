//! Two traits of the certificates that PostgreSQL's manual has its readers make, which rustls does
//! not accept by itself: the host is in the common name alone, and OpenSSL before 3.2 writes X.509
//! version 1.

use rustls::RootCertStore;
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName,
    SignatureVerificationAlgorithm,
};

const INTEGER: u8 = 0x02;
const SEQUENCE: u8 = 0x30;
const VERSION_3: [u8; 5] = [0xa0, 3, INTEGER, 1, 2];
const COMMON_NAME: [u8; 3] = [0x55, 0x04, 0x03];

/// The contents of the first DER element, and what follows it.
fn split_element(der: &[u8]) -> Option<(&[u8], &[u8])> {
    match der {
        [_, length @ 0..=0x7f, rest @ ..] | [_, 0x81, length, rest @ ..] => {
            rest.split_at_checked(usize::from(*length))
        }
        [_, 0x82, high, low, rest @ ..] => {
            rest.split_at_checked(u16::from_be_bytes([*high, *low]).into())
        }
        _ => None,
    }
}

fn sequence(parts: [&[u8]; 2]) -> Option<Vec<u8>> {
    let header: &[u8] = match u16::try_from(parts[0].len() + parts[1].len()).ok()?.to_be_bytes() {
        [0, length @ 0..=0x7f] => &[SEQUENCE, length],
        [0, length] => &[SEQUENCE, 0x81, length],
        [high, low] => &[SEQUENCE, 0x82, high, low],
    };
    Some([header, parts[0], parts[1]].concat())
}

pub(super) fn has_common_name(certificate: &CertificateDer<'_>, name: &ServerName<'_>) -> bool {
    // rustls shows the subject of a certificate only once it is in a store of roots.
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates([certificate.clone()]);
    let found = store.roots.first().and_then(|root| common_name(&root.subject));
    found.is_some_and(|found| found.eq_ignore_ascii_case(name.to_str().as_bytes()))
}

/// A subject is a row of sets, each of which holds a pair of an attribute's id and its value.
fn common_name(mut subject: &[u8]) -> Option<&[u8]> {
    loop {
        let (set, rest) = split_element(subject)?;
        let (pair, _) = split_element(set)?;
        let (id, value) = split_element(pair)?;
        if id == COMMON_NAME {
            return Some(split_element(value)?.0);
        }
        subject = rest;
    }
}

/// A certificate of version 1, which is one of version 3 without the version field and without
/// extensions. With that field put in, rustls makes all its checks on it. Only the issuer's
/// signature needs the bytes as they were.
#[derive(Debug)]
pub(super) struct Version1<'a> {
    pub as_version_3: CertificateDer<'static>,
    signed_part: &'a [u8],
    rewritten_part: Vec<u8>,
}

impl<'a> Version1<'a> {
    /// `None` for any other version.
    pub(super) fn parse(certificate: &'a [u8]) -> Option<Self> {
        let (whole, _) = split_element(certificate)?;
        let (fields, signature) = split_element(whole)?;
        // With no version field, the serial number comes first.
        if fields.first() != Some(&INTEGER) {
            return None;
        }
        let rewritten_part = sequence([&VERSION_3, fields])?;
        let as_version_3 = sequence([&rewritten_part, signature])?.into();
        Some(Self { as_version_3, signed_part: whole.strip_suffix(signature)?, rewritten_part })
    }
}

/// An algorithm that checks a signature on a rewritten certificate against the original.
#[derive(Debug)]
pub(super) struct OnOriginal<'a> {
    pub algorithm: &'a dyn SignatureVerificationAlgorithm,
    pub certificate: &'a Version1<'a>,
}

impl SignatureVerificationAlgorithm for OnOriginal<'_> {
    fn verify_signature(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let Version1 { signed_part, rewritten_part, .. } = self.certificate;
        let message = if message == rewritten_part { signed_part } else { message };
        self.algorithm.verify_signature(public_key, message, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}
