//! A loopback server that does with each connection whatever a test says.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use axiom_test_services::Certificate;
use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub trait Line: Read + Write + Send {}

impl<T: Read + Write + Send> Line for T {}

/// Returns the port. `serve` gets each connection with its number, from 0, on a thread of its own.
pub fn listen(
    certificate: Option<&Certificate>,
    serve: impl Fn(usize, Box<dyn Line>) + Send + Sync + 'static,
) -> u16 {
    let tls = certificate.map(|certificate| {
        let chain = vec![CertificateDer::from_pem_file(certificate.chain()).unwrap()];
        let key = PrivateKeyDer::from_pem_file(certificate.key()).unwrap();
        let builder = rustls::ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        );
        Arc::new(
            builder
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_no_client_auth()
                .with_single_cert(chain, key)
                .unwrap(),
        )
    });
    let (listener, serve) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(serve));
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for (number, socket) in listener.incoming().flatten().enumerate() {
            let line: Box<dyn Line> = match tls.clone() {
                Some(tls) => Box::new(rustls::StreamOwned::new(
                    rustls::ServerConnection::new(tls).unwrap(),
                    socket,
                )),
                None => Box::new(socket),
            };
            let serve = Arc::clone(&serve);
            std::thread::spawn(move || serve(number, line));
        }
    });
    port
}

pub struct Http {
    pub origin: String,
    /// Each whole, as it was sent.
    pub requests: Arc<Mutex<Vec<String>>>,
}

impl Http {
    /// Sends connection n the nth answer and closes it. Those after the last are left open and
    /// silent.
    pub fn answering(certificate: Option<&Certificate>, answers: Vec<Vec<u8>>) -> Self {
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&requests);
        let port = listen(certificate, move |number, mut line| {
            let Some(request) = read_request(&mut line) else { return };
            log.lock().push(request);
            _ = match answers.get(number) {
                Some(answer) => line.write_all(answer).and_then(|()| line.flush()),
                None => line.read(&mut [0]).map(drop),
            };
        });
        Self {
            origin: format!("http{}://127.0.0.1:{port}", certificate.map_or("", |_| "s")),
            requests,
        }
    }

    pub fn request(&self, number: usize) -> Option<String> {
        self.requests.lock().get(number).cloned()
    }
}

pub fn read_request(line: &mut impl Read) -> Option<String> {
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") {
        line.read_exact(&mut byte).ok()?;
        head.extend(byte);
    }
    let head = String::from_utf8(head).unwrap();
    let mut body =
        vec![0; header(&head, "content-length").map_or(0, |length| length.parse().unwrap())];
    line.read_exact(&mut body).ok()?;
    Some(head + &String::from_utf8(body).unwrap())
}

pub fn header<'a>(request: &'a str, name: &str) -> Option<&'a str> {
    request.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

/// `head` is a status, and perhaps headers after it.
pub fn answer(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
        body.as_ref().len()
    );
    [head.as_bytes(), body.as_ref()].concat()
}
