//! The outside service that the journal's effects go to.

use std::io::{BufRead, BufReader, Read, Result, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use parking_lot::Mutex;

pub struct Receiver {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    keys: Mutex<Vec<String>>,
    is_silent: AtomicBool,
}

impl Receiver {
    pub fn start() -> Self {
        let (listener, shared) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Shared>::default());
        let receiver = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || shared.serve(&socket));
            }
        });
        receiver
    }

    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The idempotency key of every request so far.
    pub fn keys(&self) -> Vec<String> {
        self.shared.keys.lock().clone()
    }

    /// A request that arrives while it is silent is never answered.
    pub fn set_silent(&self, is_silent: bool) {
        self.shared.is_silent.store(is_silent, Ordering::SeqCst);
    }
}

impl Shared {
    fn serve(&self, mut socket: &TcpStream) -> Result<()> {
        let (mut reader, mut line) = (BufReader::new(socket), String::new());
        let (mut key, mut length) = (String::new(), 0);
        while reader.read_line(&mut line)? > 0 {
            match line.trim_end().split_once(": ") {
                Some(("idempotency-key", value)) => key = value.into(),
                Some(("content-length", value)) => length = value.parse().unwrap_or(0),
                None if line == "\r\n" => {
                    reader.read_exact(&mut vec![0; length])?;
                    let is_silent = self.is_silent.load(Ordering::SeqCst);
                    self.keys.lock().push(std::mem::take(&mut key));
                    if !is_silent {
                        socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\n\"ok\"")?;
                    }
                }
                _ => {}
            }
            line.clear();
        }
        Ok(())
    }
}
