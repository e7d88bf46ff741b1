//! The binary's own sources for JSON-RPC and LSP. Its host and providers are left out: they take
//! most of a build.

#![allow(dead_code, unused_imports, reason = "the command line is left out too")]

#[path = "../../server/src/authorities.rs"]
mod authorities;
#[path = "../../server/src/compiled.rs"]
mod compiled;
#[path = "../../server/src/failure.rs"]
mod failure;
#[path = "../../server/src/interrupt.rs"]
mod interrupt;
#[path = "../../server/src/locate.rs"]
mod locate;
#[path = "../../server/src/lsp/mod.rs"]
mod lsp;
#[path = "../../server/src/methods/mod.rs"]
mod methods;
#[path = "../../server/src/rpc/mod.rs"]
mod rpc;
#[path = "../../server/src/scenario/mod.rs"]
mod scenario;
#[path = "../../server/src/script.rs"]
mod script;
#[path = "../../server/src/store/mod.rs"]
mod store;

/// A file that is named by `path` would not find the modules in the folder beside it.
#[path = "../../server/src"]
mod sources {
    pub mod session;
}

#[path = "../../server/src/cli"]
mod cli {
    pub mod files;

    pub struct Stop(String);

    impl Stop {
        fn not_done(message: String) -> Self {
            Self(message)
        }
    }
}

#[path = "../../server/src/lsp/frame.rs"]
mod frame;

use std::io::{BufReader, Cursor};
use std::sync::mpsc;

use sources::session;

const STACK_BYTES: usize = 256 << 20;

/// The lines that `axiom rpc` writes for this input.
pub fn rpc_answers(input: &[u8]) -> Vec<String> {
    let (sender, lines) = mpsc::channel();
    let send = move |line| sender.send(line).map_err(std::io::Error::other);
    rpc::serve(methods::Table::new(), session::Session::default(), input, send)
        .expect("no input ends the server");
    lines.try_iter().collect()
}

/// The bodies of the messages that `axiom lsp` writes for these.
pub fn lsp_answers(bodies: &[String]) -> Vec<String> {
    let input: Vec<u8> = bodies.iter().flat_map(|body| frame::framed(body.as_bytes())).collect();
    let mut answers = Vec::new();
    let write = |bytes| {
        let message = String::from_utf8(bytes).expect("a message is UTF-8");
        answers.push(message.split_once("\r\n\r\n").expect("a message has a header").1.to_owned());
        Ok(())
    };
    lsp::serve(Cursor::new(input), write).expect("no input ends the server");
    answers
}

/// How many messages `axiom lsp` finds in an input that arrives `chunk` bytes at a time. None of
/// them is run.
pub fn lsp_frames(input: &[u8], chunk: usize) -> usize {
    let mut input = BufReader::with_capacity(chunk, input);
    std::iter::from_fn(|| frame::read(&mut input)).count()
}
