//! Which credentials are accepted, and as whom.

use std::sync::{Arc, LazyLock};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING as P256, ECDSA_P384_SHA384_FIXED_SIGNING as P384, EcdsaKeyPair,
    Ed25519KeyPair, KeyPair,
};
use axiom_providers::{AuthenticationConfig, Context, wait};
use axiom_runtime::adapter::Authenticator;
use axiom_runtime::{KeyOrder, Program};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp as now};
use serde_json::{Value, json};

const SECRET: &str = "0123456789abcdef0123456789abcdef";

fn open(config: Value, variables: &[(&str, &str)]) -> Result<Arc<dyn Authenticator>, String> {
    static TOKIO: LazyLock<tokio::runtime::Runtime> =
        LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
    let text = json!({"kind": "primitive", "primitive": "string"});
    let fields = json!([
        {"id": "id", "valueType": text, "required": true},
        {"id": "role", "valueType": {"kind": "enum", "values": ["member", "admin"]}, "required": true},
        {"id": "number", "valueType": {"kind": "primitive", "primitive": "number"}},
        {"id": "teams", "valueType": {"kind": "collection", "itemType": text}},
    ]);
    let ir = json!({
        "contract": "axiom.server.v1", "states": [], "actions": {}, "principalEntityId": "user",
        "entities": [{"id": "user", "kind": "entity", "identityFieldId": "id", "fields": fields}],
    });
    let program = Arc::new(Program::admit(&ir.to_string(), KeyOrder::Written).unwrap());
    let mut context = Context::new(TOKIO.handle().clone(), "unused".into());
    context.variables =
        variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    serde_json::from_value::<AuthenticationConfig>(config)
        .unwrap()
        .open(&context, &program)
        .map_err(|error| error.0)
}

fn jwt_config(algorithm: &str) -> Value {
    json!({
        "provider": "jwt", "algorithm": algorithm, "key": {"env": "KEY"}, "issuer": "login", "audience": "app",
        "claims": {"id": "sub", "role": "/realm/role", "teams": "https://example.com/teams"},
    })
}

fn jwt(algorithm: &str, key: &str) -> Arc<dyn Authenticator> {
    open(jwt_config(algorithm), &[("KEY", key)]).unwrap()
}

/// Good claims with `changes`, where null takes one away.
fn claims(changes: Value) -> Value {
    let mut claims = json!({"iss": "login", "aud": "app", "exp": now() + 3600, "sub": "ada", "realm": {"role": "admin"}});
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    claims
}

fn sign(algorithm: Algorithm, key: &EncodingKey, changes: Value) -> String {
    jsonwebtoken::encode(&Header::new(algorithm), &claims(changes), key).unwrap()
}

fn secret(text: &str) -> EncodingKey {
    EncodingKey::from_secret(text.as_bytes()).unwrap()
}

fn caller(authenticator: &Arc<dyn Authenticator>, credential: &str) -> Result<Value, String> {
    let answer = wait(|done| authenticator.authenticate(Some(credential), done));
    answer.map(|principal| json!(principal)).map_err(|failure| failure.message)
}

fn pem(label: &str, der: &[u8]) -> String {
    format!(
        "-----BEGIN {label}-----\r\n{}\r\n-----END {label}-----\r\n",
        BASE64_STANDARD.encode(der)
    )
}

#[test]
fn claims_become_the_principal() {
    let (jwt, key) = (jwt("HS256", SECRET), secret(SECRET));
    let with = |changes| caller(&jwt, &sign(Algorithm::HS256, &key, changes));
    assert_eq!(
        with(json!({"aud": ["other", "app"], "extra": 1})),
        Ok(json!({"id": "ada", "role": "admin"}))
    );
    assert_eq!(with(json!({"https://example.com/teams": ["é"]})).unwrap()["teams"], json!(["é"]));
    assert_eq!(caller(&jwt, ""), Ok(Value::Null));
    assert!(wait(|done| jwt.authenticate(None, done)).unwrap().is_null());
}

#[test]
fn a_token_with_wrong_claims_is_refused() {
    let (jwt, key) = (jwt("HS256", SECRET), secret(SECRET));
    for (changes, cause) in [
        (json!({"exp": now() - 2}), "has expired"),
        (json!({"exp": null}), "no valid `exp`"),
        (json!({"exp": "never"}), "no valid `exp`"),
        (json!({"nbf": now() + 3600}), "not valid yet"),
        (json!({"iss": "other"}), "another issuer"),
        (json!({"iss": null}), "no valid `iss`"),
        (json!({"aud": "other"}), "another audience"),
        (json!({"aud": []}), "another audience"),
        (json!({"aud": null}), "no valid `aud`"),
        (json!({"sub": null}), "lacks the required field `id`"),
        (json!({"sub": ""}), "has no identity"),
        (json!({"realm": {"role": "root"}}), "principal/role should be"),
        (json!({"https://example.com/teams": "one"}), "principal/teams should be"),
    ] {
        let refusal = caller(&jwt, &sign(Algorithm::HS256, &key, changes.clone())).unwrap_err();
        assert!(refusal.contains(cause), "{changes}: {refusal}");
    }
}

#[test]
fn leeway_covers_only_what_it_says() {
    let mut config = jwt_config("HS256");
    config["leewaySeconds"] = json!(300);
    let jwt = open(config, &[("KEY", SECRET)]).unwrap();
    let expired = |seconds| {
        caller(&jwt, &sign(Algorithm::HS256, &secret(SECRET), json!({"exp": now() - seconds})))
    };
    assert!(expired(2).is_ok() && expired(302).is_err());
}

#[test]
fn a_token_with_a_wrong_signature_or_none_is_refused() {
    let jwt = jwt("HS256", SECRET);
    let part = |json: Value| BASE64_URL_SAFE_NO_PAD.encode(json.to_string());
    let good = sign(Algorithm::HS256, &secret(SECRET), json!({}));
    let [header, body, signature] = good.split('.').collect::<Vec<_>>()[..] else { panic!() };
    for (token, cause) in [
        (format!("{}.{body}.", part(json!({"alg": "none"}))), "not a signed"),
        (format!("{header}.{body}."), "signature is wrong"),
        (format!("{header}.{body}"), "not a signed"),
        (
            format!("{header}.{}.{signature}", part(claims(json!({"sub": "eve"})))),
            "signature is wrong",
        ),
        (sign(Algorithm::HS256, &secret("another"), json!({})), "signature is wrong"),
        (sign(Algorithm::HS512, &secret(SECRET), json!({})), "another algorithm"),
        ("é".repeat(40_000), "longer than"),
    ] {
        let refusal = caller(&jwt, &token).unwrap_err();
        assert!(refusal.contains(cause), "{cause}: {refusal}");
    }
}

#[test]
fn public_keys_are_read_from_pem_and_are_never_taken_for_secrets() {
    let (ec, ed) = (EcdsaKeyPair::generate(&P256).unwrap(), Ed25519KeyPair::generate().unwrap());
    let rsa = aws_lc_rs::rsa::KeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
    let private = |der: &[u8]| pem("PRIVATE KEY", der);
    let public = |der: &[u8]| pem("PUBLIC KEY", der);
    let ec_private = private(ec.to_pkcs8v1().unwrap().as_ref());
    let ec_public: aws_lc_rs::encoding::PublicKeyX509Der = ec.public_key().as_der().unwrap();
    for (name, signing, public) in [
        ("ES256", EncodingKey::from_ec_pem(ec_private.as_bytes()), public(ec_public.as_ref())),
        (
            "EdDSA",
            EncodingKey::from_ed_pem(private(ed.to_pkcs8v1().unwrap().as_ref()).as_bytes()),
            public(ed.public_key().as_der().unwrap().as_ref()),
        ),
        (
            "RS256",
            EncodingKey::from_rsa_pem(private(rsa.as_der().unwrap().as_ref()).as_bytes()),
            public(rsa.public_key().as_der().unwrap().as_ref()),
        ),
    ] {
        let jwt = jwt(name, &public);
        assert_eq!(
            caller(&jwt, &sign(name.parse().unwrap(), &signing.unwrap(), json!({}))).unwrap()["id"],
            "ada"
        );
        let confused = sign(Algorithm::HS256, &secret(&public), json!({}));
        assert!(caller(&jwt, &confused).unwrap_err().contains("another algorithm"));
        assert!(
            open(jwt_config("HS256"), &[("KEY", &public)])
                .err()
                .unwrap()
                .contains("takes a shared secret")
        );
    }
    assert!(
        open(jwt_config("ES256"), &[("KEY", &ec_private)])
            .err()
            .unwrap()
            .contains("holds a private key")
    );
}

#[test]
fn any_key_of_a_set_may_sign() {
    let generate = || {
        EncodingKey::from_ec_der(
            EcdsaKeyPair::generate(&P256).unwrap().to_pkcs8v1().unwrap().as_ref(),
        )
    };
    let keys = [generate(), generate(), generate()];
    let public: Vec<_> = keys[..2]
        .iter()
        .map(|key| Jwk::from_encoding_key(key, Algorithm::ES256).unwrap())
        .collect();
    let set = json!({"keys": public}).to_string();
    let jwt = jwt("ES256", &set);
    assert_eq!(
        keys.map(|key| caller(&jwt, &sign(Algorithm::ES256, &key, json!({}))).is_ok()),
        [true, true, false]
    );
    assert_eq!(
        open(jwt_config("RS256"), &[("KEY", &set)]).err().unwrap(),
        "KEY holds no signing key for RS256"
    );
}

fn public_pem(pair: &EcdsaKeyPair) -> String {
    let der: aws_lc_rs::encoding::PublicKeyX509Der = pair.public_key().as_der().unwrap();
    pem("PUBLIC KEY", der.as_ref())
}

fn signing_key(pair: &EcdsaKeyPair) -> EncodingKey {
    EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref())
}

#[test]
fn any_key_of_a_bundle_may_sign() {
    let pairs = [(); 3].map(|()| EcdsaKeyPair::generate(&P256).unwrap());
    let jwt =
        jwt("ES256", &format!("# old\n{}# new\n{}", public_pem(&pairs[0]), public_pem(&pairs[1])));
    let signs = |pair| caller(&jwt, &sign(Algorithm::ES256, &signing_key(pair), json!({}))).is_ok();
    assert_eq!(pairs.each_ref().map(signs), [true, true, false]);
}

#[test]
fn a_key_that_can_verify_nothing_is_refused_at_the_start() {
    let [p256, p384] = [&P256, &P384].map(|curve| EcdsaKeyPair::generate(curve).unwrap());
    let set_with = |changes: Value| {
        let mut key = json!(Jwk::from_encoding_key(&signing_key(&p256), Algorithm::ES256).unwrap());
        key.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        json!({"keys": [key]}).to_string()
    };
    let modulus = [0xff; 128];
    let short_set =
        json!({"keys": [{"kty": "RSA", "n": BASE64_URL_SAFE_NO_PAD.encode(modulus), "e": "AQAB"}]});
    let short_der =
        [&[0x30, 0x81, 0x89, 0x02, 0x81, 0x81, 0][..], &modulus, &[0x02, 0x03, 1, 0, 1]].concat();
    for (algorithm, key, cause) in [
        ("ES256", public_pem(&p384), "PEM block 1: ES256 needs a public key on the curve P-256"),
        ("ES384", public_pem(&p256), "curve P-384"),
        ("ES256", public_pem(&p256) + &public_pem(&p384), "PEM block 2"),
        ("EdDSA", public_pem(&p256), "curve Ed25519"),
        ("RS256", public_pem(&p256), "RSA key"),
        ("RS256", pem("RSA PUBLIC KEY", &short_der), "2048 to 8192 bits"),
        ("PS256", short_set.to_string(), "key 1 of its set: PS256 needs a public RSA key of 2048"),
        ("ES256", set_with(json!({"x": BASE64_URL_SAFE_NO_PAD.encode([7; 32])})), "curve P-256"),
        ("ES384", set_with(json!({"alg": "ES384"})), "curve P-384"),
        ("ES384", set_with(json!({"alg": null})), "no signing key"),
        ("ES256", set_with(json!({"use": "enc"})), "no signing key"),
        ("ES256", set_with(json!({"key_ops": ["encrypt"]})), "no signing key"),
        ("ES256", set_with(json!({"d": "AA"})), "a private key"),
        ("ES256", r#"{"keys": []}"#.into(), "no signing key"),
        ("ES256", SECRET.into(), "no public key"),
        ("HS256", short_set["keys"][0].to_string(), "takes a shared secret"),
    ] {
        let refusal = open(jwt_config(algorithm), &[("KEY", &key)]).err().unwrap_or_default();
        assert!(refusal.contains(cause), "{cause}: {refusal}");
    }
}

#[test]
fn a_set_may_have_a_signed_modulus_and_names_a_key_id_that_it_lacks() {
    let generate = || {
        let pair = aws_lc_rs::rsa::KeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
        EncodingKey::from_rsa_pem(pem("PRIVATE KEY", pair.as_der().unwrap().as_ref()).as_bytes())
            .unwrap()
    };
    let (known, other) = (generate(), generate());
    let mut key = json!(Jwk::from_encoding_key(&known, Algorithm::RS256).unwrap());
    let modulus = BASE64_URL_SAFE_NO_PAD.decode(key["n"].as_str().unwrap()).unwrap();
    (key["n"], key["kid"]) =
        (json!(BASE64_URL_SAFE_NO_PAD.encode([&[0], &modulus[..]].concat())), json!("one"));
    let jwt = jwt("RS256", &json!({"keys": [{"kty": "unheard of"}, key]}).to_string());
    let signed = |key, id: &str| {
        let mut header = Header::new(Algorithm::RS256);
        header.kid = Some(id.into());
        caller(&jwt, &jsonwebtoken::encode(&header, &claims(json!({})), key).unwrap())
    };
    assert_eq!(signed(&known, "one").unwrap()["id"], "ada");
    assert!(signed(&other, "one").unwrap_err().contains("signature is wrong"));
    assert!(signed(&other, "two").unwrap_err().contains("key id"));
}

#[test]
fn a_token_may_start_within_a_minute() {
    let jwt = jwt("HS256", SECRET);
    let starting = |seconds| {
        caller(&jwt, &sign(Algorithm::HS256, &secret(SECRET), json!({"nbf": now() + seconds})))
    };
    assert!(starting(60).is_ok() && starting(90).is_err());
}

#[test]
fn a_mapped_claim_is_never_rounded() {
    let mut config = jwt_config("HS256");
    config["claims"]["number"] = json!("/numbers/1");
    let jwt = open(config, &[("KEY", SECRET)]).unwrap();
    let with = |numbers: [u64; 2]| {
        caller(&jwt, &sign(Algorithm::HS256, &secret(SECRET), json!({"numbers": numbers})))
    };
    assert_eq!(with([(1 << 53) + 1, 7]).unwrap()["number"], 7);
    let refusal = with([7, (1 << 53) + 1]).unwrap_err();
    assert!(
        refusal.contains("in `/numbers/1`") && refusal.contains("send it as text"),
        "{refusal}"
    );
}

#[test]
fn wrong_jwt_settings_are_all_named() {
    let mut config = jwt_config("HS256");
    config["claims"] = json!({"id": "sub", "rol": "role"});
    let refusal = open(config, &[("KEY", SECRET)]).err().unwrap();
    assert!(refusal.contains("names `rol`") && refusal.contains("a claim for `role`"), "{refusal}");
    let refusal = open(jwt_config("HS256"), &[("KEY", "hunter2")]).err().unwrap();
    assert!(
        refusal.contains("KEY is shorter than 32 bytes") && !refusal.contains("hunter2"),
        "{refusal}"
    );
}

#[test]
fn static_tokens_match_whole() {
    let entry =
        |name, role| json!({"token": {"env": name}, "principal": {"id": name, "role": role}});
    let config = |role| json!({"provider": "staticTokens", "tokens": [entry("A", "admin"), entry("B", role)]});
    let tokens =
        open(config("member"), &[("A", SECRET), ("B", "the token of caller B\n")]).unwrap();
    assert_eq!(caller(&tokens, SECRET), Ok(json!({"id": "A", "role": "admin"})));
    assert_eq!(caller(&tokens, "the token of caller B"), Ok(json!({"id": "B", "role": "member"})));
    assert_eq!(caller(&tokens, ""), Ok(Value::Null));
    for wrong in [&SECRET[1..], &SECRET[..31], &format!("{SECRET}0"), &SECRET.to_uppercase()] {
        assert!(caller(&tokens, wrong).is_err());
    }

    let refusal = |role, other| open(config(role), &[("A", SECRET), ("B", other)]).err().unwrap();
    assert_eq!(refusal("member", SECRET), "A and B hold the same token");
    assert!(refusal("member", "short").contains("B is shorter than 16 bytes"));
    assert!(refusal("root", "the token of caller B").contains("in B, principal/role should be"));
}
