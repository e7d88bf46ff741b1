//! Which connections use TLS, and how the database proves that it is the one. TLS is never left
//! unverified.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::version::{TLS12, TLS13};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    SupportedProtocolVersion,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::certificate::{OnOriginal, Version1, has_common_name};
use super::host_list::Host;
use super::url::Options;
use crate::{SetupError, remote};

pub(super) struct Tls {
    pub connector: MakeRustlsConnect,
    mode: Mode,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Never,
    /// For libpq's `prefer`, whose fall back to plain text would let anyone on the way turn
    /// verification off.
    UnlessLoopback,
    Always,
    AlwaysUnderAnyName,
}

impl Mode {
    fn applies_to(self, host: &Host) -> bool {
        match self {
            Self::Never => false,
            // PostgreSQL offers no TLS there.
            _ if host.is_unix_socket() => false,
            Self::UnlessLoopback => !host.is_loopback(),
            Self::Always | Self::AlwaysUnderAnyName => true,
        }
    }
}

impl Tls {
    pub(super) fn take(options: &mut Options, hosts: &[Host]) -> Result<Self, SetupError> {
        let root_file = options.take("sslrootcert");
        let mode = match take_mode(options)? {
            Mode::UnlessLoopback if root_file.is_some() => Mode::Always,
            mode => mode,
        };
        let provider = Arc::new(aws_lc_rs::default_provider());
        let mut verifier = Verifier {
            roots: RootCertStore::empty(),
            listed: Vec::new(),
            checks_name: true,
            algorithms: provider.signature_verification_algorithms,
        };
        if hosts.iter().any(|host| mode.applies_to(host)) {
            let root_file = root_file.as_deref().filter(|path| *path != "system");
            verifier.roots = remote::roots(root_file, "`sslrootcert`")?;
            // A public authority signs for anyone, so with the system's authorities only the name
            // proves anything.
            if let Some(path) = root_file {
                let pem = std::fs::read(path).unwrap_or_default();
                verifier.listed =
                    CertificateDer::pem_slice_iter(remote::without_bom(&pem)).flatten().collect();
                verifier.checks_name = mode != Mode::AlwaysUnderAnyName;
            }
        }
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&take_versions(options)?);
        let builder =
            builder.map_err(|_| SetupError("its options allow neither TLS 1.2 nor 1.3".into()))?;
        let mut config = builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        config.alpn_protocols = vec![b"postgresql".into()];
        config.enable_sni =
            options.take_word("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true);
        Ok(Self { connector: MakeRustlsConnect::new(config), mode })
    }

    pub(super) fn mode(&self, host: &Host) -> SslMode {
        if self.mode.applies_to(host) { SslMode::Require } else { SslMode::Disable }
    }
}

fn take_mode(options: &mut Options) -> Result<Mode, SetupError> {
    let modes = [
        ("disable", Mode::Never),
        ("allow", Mode::UnlessLoopback),
        ("prefer", Mode::UnlessLoopback),
        ("require", Mode::Always),
        ("verify-ca", Mode::AlwaysUnderAnyName),
        ("verify-full", Mode::Always),
    ];
    let sslmode = options.take_word("sslmode", &modes)?;
    let ssl = options.take_word("ssl", &[("true", Mode::Always)])?;
    let requiressl =
        options.take_word("requiressl", &[("0", Mode::UnlessLoopback), ("1", Mode::Always)])?;
    Ok(sslmode.or(ssl).or(requiressl).unwrap_or(Mode::UnlessLoopback))
}

fn take_versions(
    options: &mut Options,
) -> Result<Vec<&'static SupportedProtocolVersion>, SetupError> {
    let minors = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let least = options.take_word("ssl_min_protocol_version", &minors)?.unwrap_or(2);
    let most = options.take_word("ssl_max_protocol_version", &minors)?.unwrap_or(3);
    let allowed =
        [(3, &TLS13), (2, &TLS12)].into_iter().filter(|(minor, _)| (least..=most).contains(minor));
    Ok(allowed.map(|(_, version)| version).collect())
}

/// Makes the checks of rustls, with the exceptions that libpq makes for the certificates of
/// `sslrootcert`.
#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    /// What the file `sslrootcert` holds. It is empty when the roots are the system's.
    listed: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Public authorities issue nothing of version 1.
    fn version_1<'a>(&self, certificate: &'a [u8]) -> Option<Version1<'a>> {
        Version1::parse(certificate).filter(|_| !self.listed.is_empty())
    }

    /// The certificate in a form from which rustls can read its key and its names.
    fn readable<'a>(&self, certificate: &CertificateDer<'a>) -> CertificateDer<'a> {
        self.version_1(certificate).map_or_else(|| certificate.clone(), |old| old.as_version_3)
    }

    fn verify_chain(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), Error> {
        let verify = |certificate, algorithms: &[&dyn SignatureVerificationAlgorithm]| {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                algorithms,
            )
        };
        let old = self.version_1(certificate);
        if let Some(certificate) = &old {
            let adapt = |&algorithm| OnOriginal { algorithm, certificate };
            let adapted: Vec<_> = self.algorithms.all.iter().map(adapt).collect();
            return verify(
                &certificate.as_version_3,
                &adapted.iter().map(|it| it as _).collect::<Vec<_>>(),
            );
        }
        match verify(certificate, self.algorithms.all) {
            // OpenSSL marks a self-signed certificate as an authority, which rustls refuses for a
            // server. It does so after it has checked the dates, and their errors are not `Other`.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if self.listed.contains(certificate) =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.verify_chain(certificate, intermediates, now)?;
        match verify_server_name(&ParsedCertificate::try_from(&self.readable(certificate))?, name) {
            Err(_) if !self.checks_name => {}
            // The common name counts only in a certificate that has no alternative names.
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                presented,
                ..
            })) if presented.is_empty()
                && !self.listed.is_empty()
                && has_common_name(certificate, name) => {}
            outcome => outcome?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(
            message,
            &self.readable(certificate),
            signature,
            &self.algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(
            message,
            &self.readable(certificate),
            signature,
            &self.algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// What to do about a failed connection, if its message tells of a certificate.
pub(super) fn advice(message: &str) -> &'static str {
    if !message.contains("invalid peer certificate") {
        ""
    } else if message.contains("not valid for name") {
        "; connect by that name, or set `sslmode=verify-ca` with an `sslrootcert` file"
    } else if ["UnknownIssuer", "CaUsedAsEndEntity", "UnsupportedCertVersion"]
        .iter()
        .any(|it| message.contains(it))
    {
        "; set `sslrootcert` to the file of its authority, or of the certificate itself if it is \
         self-signed"
    } else {
        ""
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use axiom_test_services::Certificate;

    use super::*;

    #[test]
    #[ignore = "needs openssl"]
    fn the_exceptions_hold_only_within_a_certificates_dates_and_for_its_own_bytes() {
        for files in
            [Certificate::self_signed("localhost", None), Certificate::of_version_1("localhost")]
        {
            let verifier = Verifier {
                roots: remote::roots(files.authority().to_str(), "the test").unwrap(),
                listed: vec![CertificateDer::from_pem_file(files.authority()).unwrap()],
                checks_name: false,
                algorithms: aws_lc_rs::default_provider().signature_verification_algorithms,
            };
            let is_accepted = |certificate: &[u8], days_ahead: i64| {
                let seconds = UnixTime::now().as_secs().saturating_add_signed(days_ahead * 86_400);
                let (name, then) = (
                    "localhost".try_into(),
                    UnixTime::since_unix_epoch(Duration::from_secs(seconds)),
                );
                verifier
                    .verify_server_cert(&certificate.into(), &[], &name.unwrap(), &[], then)
                    .is_ok()
            };
            let mut certificate = CertificateDer::from_pem_file(files.chain()).unwrap().to_vec();
            assert_eq!(
                [-1, 1, 3].map(|days| is_accepted(&certificate, days)),
                [false, true, false]
            );
            assert!((0..certificate.len()).all(|length| !is_accepted(&certificate[..length], 1)));
            let name = certificate.windows(9).rposition(|bytes| bytes == b"localhost").unwrap();
            certificate[name] = b'v';
            assert!(!is_accepted(&certificate, 1));
        }
    }
}
