//! Connections to outside systems: their origins, the certificates that are trusted, and errors
//! that reveal neither.

use std::borrow::Cow;
use std::error::Error;
use std::sync::Arc;

use axiom_schema::json;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use url::{Host, Url};

use crate::{Context, Env, SetupError};

/// A protocol's URL schemes with and without TLS, and their usual ports.
pub(crate) struct Schemes {
    pub secure: (&'static str, u16),
    pub plain: (&'static str, u16),
}

pub(crate) const HTTP: Schemes = Schemes { secure: ("https", 443), plain: ("http", 80) };

/// Where a connection may go without TLS.
#[derive(Clone, Copy)]
pub(crate) enum Plaintext {
    /// Only to loopback, and only if `allowLoopback` says so.
    OptedLoopback(bool),
    /// To loopback, and anywhere else if `allowPlaintext` says so.
    LoopbackOr(bool),
}

pub(crate) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// A scheme, a host and a port.
pub(crate) struct Remote {
    pub origin: Url,
    host: String,
    port: u16,
    is_secure: bool,
    tls: Arc<ClientConfig>,
}

impl Remote {
    pub(crate) fn new(
        context: &Context,
        origin: &Env,
        schemes: &Schemes,
        plaintext: Plaintext,
        ca_file: Option<&Env>,
    ) -> Result<Self, SetupError> {
        let ((secure, secure_port), (plain, plain_port)) = (schemes.secure, schemes.plain);
        let refuse = |why: &str| SetupError(format!("the origin in {} {why}", origin.env));
        let malformed = || {
            refuse(&format!(
                "must be {secure}://HOST[:PORT], or {plain}:// without TLS, with no path, query, \
                 fragment or user"
            ))
        };
        let url = Url::parse(context.read(origin)?).map_err(|_| malformed())?;
        let is_bare = matches!(url.path(), "" | "/")
            && url.username().is_empty()
            && [url.password(), url.query(), url.fragment()] == [None; 3];
        let host = url.host_str().filter(|_| is_bare && [secure, plain].contains(&url.scheme()));
        // `Url` reads IP addresses only under the schemes of the web, so the host is parsed again.
        let host = host.and_then(|host| Host::parse(host).ok()).ok_or_else(malformed)?;
        let is_loopback = is_loopback(&host);
        let host = match host {
            // A URL has brackets around it, which neither a socket nor TLS takes.
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string(),
        };
        let is_secure = url.scheme() == secure;
        let otherwise = match plaintext {
            _ if is_secure => None,
            Plaintext::OptedLoopback(true) if is_loopback => None,
            Plaintext::OptedLoopback(_) => Some("or a loopback host with `allowLoopback` true"),
            Plaintext::LoopbackOr(is_allowed) if is_allowed || is_loopback => None,
            Plaintext::LoopbackOr(_) => Some("or set `allowPlaintext` if the network is private"),
        };
        if let Some(otherwise) = otherwise {
            return Err(refuse(&format!("is not encrypted; use {secure}://, {otherwise}")));
        }
        let roots = if is_secure { trusted(context, ca_file)? } else { RootCertStore::empty() };
        let tls = tls(roots)?;
        let port = url.port().unwrap_or(if is_secure { secure_port } else { plain_port });
        Ok(Self { origin: url, host, port, is_secure, tls: Arc::new(tls) })
    }

    pub(crate) async fn connect(&self) -> std::io::Result<Box<dyn Socket>> {
        let socket = TcpStream::connect((self.host.as_str(), self.port)).await?;
        socket.set_nodelay(true)?;
        if !self.is_secure {
            return Ok(Box::new(socket));
        }
        let name = ServerName::try_from(self.host.clone()).map_err(std::io::Error::other)?;
        Ok(Box::new(
            tokio_rustls::TlsConnector::from(Arc::clone(&self.tls)).connect(name, socket).await?,
        ))
    }

    /// Follows no redirect and looks for no proxy, so `headers` reach this origin alone.
    pub(crate) fn http_client(&self, headers: HeaderMap) -> Result<reqwest::Client, SetupError> {
        let builder =
            reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let builder = builder.user_agent("axiom").default_headers(headers);
        let client = builder.tls_backend_preconfigured(ClientConfig::clone(&self.tls)).build();
        client
            .map_err(|error| SetupError(format!("the HTTP client cannot start: {}", cause(&error))))
    }
}

pub(crate) fn is_loopback(host: &Host<impl AsRef<str>>) -> bool {
    match host {
        Host::Domain(name) => name.as_ref() == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    }
}

/// Escapes text for a path segment or a query, so that it cannot add a segment or a parameter.
/// `url`'s own `query_pairs_mut` writes a space as `+`, which only a reader of forms takes for one.
pub(crate) fn encode_component(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(crate) fn tls(roots: RootCertStore) -> Result<ClientConfig, SetupError> {
    let builder = ClientConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ));
    let builder = builder.with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| SetupError(format!("TLS cannot start: {error}")))?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

fn trusted(context: &Context, ca_file: Option<&Env>) -> Result<RootCertStore, SetupError> {
    match ca_file {
        None => roots(None, "`caFile`"),
        Some(file) => roots(Some(context.read(file)?), &file.env),
    }
}

/// The authorities in a PEM file, or else the system's. `setting` is what names the file.
pub(crate) fn roots(path: Option<&str>, setting: &str) -> Result<RootCertStore, SetupError> {
    let (certificates, place) = match path {
        None => (
            rustls_native_certs::load_native_certs().certs,
            format!("this system's store; set {setting}"),
        ),
        Some(path) => {
            let place = format!("the file that {setting} names");
            let pem = std::fs::read(path)
                .map_err(|error| SetupError(format!("cannot read {place}: {error}")))?;
            (CertificateDer::pem_slice_iter(without_bom(&pem)).flatten().collect(), place)
        }
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    if roots.is_empty() {
        Err(SetupError(format!("there is no PEM certificate in {place}")))
    } else {
        Ok(roots)
    }
}

/// The Authorization header, unless the variable is empty.
pub(crate) fn authorization(
    context: &Context,
    credential: Option<&Env>,
) -> Result<HeaderMap, SetupError> {
    let is_empty =
        |variable: &&Env| context.variables.get(&variable.env).is_some_and(String::is_empty);
    let Some(variable) = credential.filter(|variable| !is_empty(variable)) else {
        return Ok(HeaderMap::new());
    };
    let unfit = |_| {
        SetupError(format!(
            "the credential in {} holds a line break, a control character or a letter outside \
             ASCII",
            variable.env
        ))
    };
    let mut value = HeaderValue::from_str(context.read(variable)?.trim()).map_err(unfit)?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
}

pub(crate) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// The text of a JSON message, without a byte order mark and with lone surrogates replaced.
/// JavaScript writes half a surrogate pair for a string that was cut inside an emoji.
pub(crate) fn json_text(bytes: &[u8]) -> serde_json::Result<Cow<'_, str>> {
    str::from_utf8(without_bom(bytes)).map(json::well_formed).map_err(serde::de::Error::custom)
}

/// The innermost cause of an error. The layers around it quote the URL, and the errors of a
/// certificate quote the host.
pub(crate) fn cause(error: &(dyn Error + 'static)) -> String {
    if let Some(rustls::Error::InvalidCertificate(_)) = error.downcast_ref() {
        return "the server's certificate is not trusted, has expired, or is for another name"
            .into();
    }
    // `io::Error::source` skips the error that it wraps.
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(|error| error.get_ref());
    match wrapped.map(|inner| inner as _).or_else(|| error.source()) {
        Some(inner) => cause(inner),
        None if error.is::<reqwest::Error>() => "the request failed".into(),
        None => error.to_string(),
    }
}
