//! JSON-RPC 2.0 over standard input and output, one message per line.
//!
//! One thread reads a request, runs it and writes its answer. So requests take effect in order, and
//! a round trip never waits for another thread to wake. Only an answer that is not ready yet, such
//! as an authority's, moves to a second thread.

mod dispatch;
mod id;

use std::io::{self, BufRead};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::methods::Table;
use crate::session::Session;
use crate::stdio::{self, Message, Output};
pub use dispatch::MAX_BATCH;
use dispatch::{Dispatcher, Pending};

/// Serves until the input ends and every request has its answer, or until nobody reads the answers.
pub fn serve_stdio(session: Session) -> io::Result<()> {
    let output = Output::stdout()?;
    let writer = Arc::clone(&output);
    let served = serve(Table::new(), session, io::stdin().lock(), move |line| writer.send(line));
    output.finish();
    served
}

/// As [`serve_stdio`], on any input. `send` is given each line of the output, without its end.
pub fn serve(
    table: Table,
    session: Session,
    mut input: impl BufRead,
    send: impl Fn(String) -> io::Result<()> + Clone + Send + 'static,
) -> io::Result<()> {
    let dispatcher = &Dispatcher::new(table, session);
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let (postponed, queue) = mpsc::unbounded_channel();
    let send_later = send.clone();
    std::thread::scope(move |scope| {
        let thread = std::thread::Builder::new()
            .name("late answers".into())
            .stack_size(crate::HELPER_STACK_BYTES);
        thread.spawn_scoped(scope, move || runtime.block_on(answer_later(queue, send_later)))?;
        while let Some(mut pending) = next_message(&mut input, dispatcher)? {
            match pending.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(Some(line)) => send(line)?,
                Poll::Ready(None) => {}
                Poll::Pending => postponed
                    .send(pending)
                    .map_err(|_| io::Error::other("cannot postpone an answer"))?,
            }
        }
        Ok(())
    })
}

/// Reads one line and starts what it asks for.
fn next_message(input: &mut impl BufRead, dispatcher: &Dispatcher) -> io::Result<Option<Pending>> {
    let Message { bytes, reservation } = match stdio::read_line(input)? {
        None => return Ok(None),
        Some(Err(skipped)) => {
            return Ok(Some(dispatch::over_limit(skipped.id(), &skipped.cause)));
        }
        Some(Ok(message)) => message,
    };
    let pending = dispatcher.message(&bytes);
    Ok(Some(Box::pin(async move {
        let _reservation = reservation;
        pending.await
    })))
}

async fn answer_later(
    mut queue: mpsc::UnboundedReceiver<Pending>,
    send: impl Fn(String) -> io::Result<()> + Clone + Send + 'static,
) {
    let mut tasks = JoinSet::new();
    while let Some(pending) = queue.recv().await {
        let send = send.clone();
        // A closed output is noticed by the reading thread, at its next answer.
        tasks.spawn(async move { pending.await.map(send) });
        while tasks.try_join_next().is_some() {}
    }
    tasks.join_all().await;
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;
    use serde_json::value::to_raw_value;
    use serde_json::{Value, json};
    use tokio::sync::Notify;

    use super::*;

    /// Serves `input` with three more methods: `panic`, `wait`, and `wake`, which lets a `wait`
    /// answer.
    fn answers(input: &[Value]) -> Vec<Value> {
        let woken = Arc::new(Notify::new());
        let waker = Arc::clone(&woken);
        let mut table = Table::new();
        table.add_for_test("panic", |_, _| panic!("on purpose"));
        table.add_for_test("panic-later", |_, _| {
            Box::pin(async {
                tokio::task::yield_now().await;
                panic!("on purpose")
            })
        });
        table.add_for_test("wait", move |_, _| {
            let woken = Arc::clone(&woken);
            Box::pin(async move {
                woken.notified().await;
                Ok(to_raw_value("woken")?)
            })
        });
        table.add_for_test("wake", move |_, _| {
            waker.notify_one();
            Box::pin(async { Ok(to_raw_value(&())?) })
        });
        let lines = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&lines);
        let send = move |line: String| {
            sink.lock().push(serde_json::from_str(&line)?);
            Ok(())
        };
        let input: String = input.iter().map(|message| format!("{message}\n")).collect();
        serve(table, Session::default(), input.as_bytes(), send).unwrap();
        lines.lock().clone()
    }

    fn request(id: u32, method: &str) -> Value {
        json!({"jsonrpc": "2.0", "id": id, "method": method})
    }

    #[test]
    fn a_panic_costs_one_request() {
        let answers = answers(&[json!([
            request(1, "panic"),
            request(2, "panic-later"),
            request(3, "graph/history")
        ])]);
        let codes: Vec<_> =
            answers[0].as_array().unwrap().iter().map(|answer| &answer["error"]["code"]).collect();
        assert_eq!(codes, [-32603, -32603, -32000]);
    }

    #[test]
    fn a_late_answer_holds_up_no_other_and_outlives_the_input() {
        let wake = json!({"jsonrpc": "2.0", "method": "wake"});
        let answers = answers(&[request(1, "wait"), request(2, "graph/history"), wake]);
        assert_eq!(answers[0]["id"], 2);
        assert_eq!(answers[1..], [json!({"jsonrpc": "2.0", "id": 1, "result": "woken"})]);
    }
}
