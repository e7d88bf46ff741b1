//! The keys that verify JSON Web Tokens. The library takes nearly any bytes for a key, and then
//! finds every signature wrong, so each key is tried here first.

use std::ops::RangeInclusive;

use aws_lc_rs::signature::{
    self, ParsedPublicKey, RsaParameters, RsaPublicKeyComponents, VerificationAlgorithm,
};
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, DecodingKeyKind};
use serde::Deserialize;

const SHORTEST_SECRET: usize = 32;
const RSA_BITS: RangeInclusive<usize> = 2048..=8192;
const PEM_START: &str = "-----BEGIN";

pub(super) struct Key {
    /// Its `kid` in a key set.
    pub id: Option<String>,
    pub decoding: DecodingKey,
}

/// Reads at least one key. An error completes a sentence that begins with the name of the variable
/// that holds `text`.
pub(super) fn read(text: &str, algorithm: Algorithm) -> Result<Vec<Key>, String> {
    let is_json = text.trim_start().starts_with('{');
    if algorithm.family() != AlgorithmFamily::Hmac {
        return if is_json { read_set(text, algorithm) } else { read_bundle(text, algorithm) };
    }
    if text.contains(PEM_START)
        || is_json && (text.contains("\"keys\"") || text.contains("\"kty\""))
    {
        return Err(format!(
            "holds a key, but {algorithm:?} takes a shared secret; set `algorithm` to the key's"
        ));
    }
    match DecodingKey::from_secret(text.as_bytes()) {
        Ok(decoding) if text.len() >= SHORTEST_SECRET => Ok(vec![Key { id: None, decoding }]),
        _ => Err(format!(
            "is shorter than {SHORTEST_SECRET} bytes; `openssl rand -hex 32` makes a secret"
        )),
    }
}

fn read_bundle(text: &str, algorithm: Algorithm) -> Result<Vec<Key>, String> {
    if text.contains("PRIVATE KEY-----") {
        return Err("holds a private key; `openssl pkey -pubout` prints its public half".into());
    }
    let mut keys = Vec::new();
    // The library reads only the first block of what it is given.
    for (number, block) in text.split(PEM_START).enumerate().skip(1) {
        let pem = format!("{PEM_START}{block}");
        let key = match algorithm.family() {
            AlgorithmFamily::Rsa => DecodingKey::from_rsa_pem(pem.as_bytes()),
            AlgorithmFamily::Ec => DecodingKey::from_ec_pem(pem.as_bytes()),
            _ => DecodingKey::from_ed_pem(pem.as_bytes()),
        };
        let decoding = usable(key.ok(), algorithm, &format!("PEM block {number}"))?;
        keys.push(Key { id: None, decoding });
    }
    if keys.is_empty() {
        return Err(format!("holds no public key for {algorithm:?}, in PEM or as a key set"));
    }
    Ok(keys)
}

/// An issuer's set also has keys for other algorithms and for encryption, which are passed over.
fn read_set(text: &str, algorithm: Algorithm) -> Result<Vec<Key>, String> {
    #[derive(Deserialize)]
    struct Set {
        keys: Vec<serde_json::Value>,
    }
    let set: Set =
        serde_json::from_str(text).map_err(|_| r#"is not a JSON Web Key Set, {"keys": […]}"#)?;
    let mut keys = Vec::new();
    for (number, member) in (1..).zip(&set.keys) {
        if member.get("d").is_some() {
            return Err(format!(
                "holds a private key, as key {number} of its set; give the issuer's public set"
            ));
        }
        let Some(key) = Jwk::deserialize(member).ok().filter(|key| is_meant_for(key, algorithm))
        else {
            continue;
        };
        let decoding = usable(
            DecodingKey::from_jwk(&key).ok(),
            algorithm,
            &format!("key {number} of its set"),
        )?;
        keys.push(Key { id: key.common.key_id, decoding });
    }
    if keys.is_empty() { Err(format!("holds no signing key for {algorithm:?}")) } else { Ok(keys) }
}

fn is_meant_for(Jwk { common, algorithm: parameters }: &Jwk, algorithm: Algorithm) -> bool {
    let is_for_signatures =
        common.public_key_use.as_ref().is_none_or(|usage| *usage == PublicKeyUse::Signature)
            && common
                .key_operations
                .as_ref()
                .is_none_or(|operations| operations.contains(&KeyOperations::Verify));
    let fits = match (&common.key_algorithm, parameters) {
        (Some(own), _) => own.to_string().parse() == Ok(algorithm),
        (None, AlgorithmParameters::RSA(_)) => algorithm.family() == AlgorithmFamily::Rsa,
        (None, AlgorithmParameters::EllipticCurve(key)) => matches!(
            (&key.curve, algorithm),
            (EllipticCurve::P256, Algorithm::ES256) | (EllipticCurve::P384, Algorithm::ES384)
        ),
        (None, AlgorithmParameters::OctetKeyPair(_)) => algorithm == Algorithm::EdDSA,
        _ => false,
    };
    is_for_signatures && fits
}

/// `place` says where the key stands, for the error.
fn usable(
    key: Option<DecodingKey>,
    algorithm: Algorithm,
    place: &str,
) -> Result<DecodingKey, String> {
    let key = key.filter(|key| key.family() == algorithm.family());
    let (key, wanted) = match algorithm {
        Algorithm::ES256 => {
            (on_curve(key, &signature::ECDSA_P256_SHA256_FIXED), "a public key on the curve P-256")
        }
        Algorithm::ES384 => {
            (on_curve(key, &signature::ECDSA_P384_SHA384_FIXED), "a public key on the curve P-384")
        }
        Algorithm::EdDSA => {
            (on_curve(key, &signature::ED25519), "a public key on the curve Ed25519")
        }
        _ => (key.and_then(strong_rsa), "a public RSA key of 2048 to 8192 bits"),
    };
    key.ok_or_else(|| {
        format!("has a key that can verify nothing, as {place}: {algorithm:?} needs {wanted}")
    })
}

fn on_curve(
    key: Option<DecodingKey>,
    curve: &'static dyn VerificationAlgorithm,
) -> Option<DecodingKey> {
    key.filter(|key| {
        key.try_get_as_bytes().is_ok_and(|point| ParsedPublicKey::new(curve, point).is_ok())
    })
}

fn strong_rsa(key: DecodingKey) -> Option<DecodingKey> {
    let (bits, key) = match key.kind() {
        DecodingKeyKind::SecretOrDer(der) => {
            (RsaParameters::public_modulus_len(der).ok()? as usize, key.clone())
        }
        DecodingKeyKind::RsaModulusExponent { n, e } => {
            // Some issuers write a zero before the modulus, as a sign, which the verifier would
            // refuse.
            let (n, e) = (n.strip_prefix(&[0]).unwrap_or(n), e.as_slice());
            RsaPublicKeyComponents { n, e }
                .to_parsed_public_key(&signature::RSA_PKCS1_2048_8192_SHA256)
                .ok()?;
            (
                n.len() * 8 - n.first()?.leading_zeros() as usize,
                DecodingKey::from_rsa_raw_components(n, e),
            )
        }
    };
    RSA_BITS.contains(&bits).then_some(key)
}
