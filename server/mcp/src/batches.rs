//! JSON-RPC batches, which rmcp does not know. It gets their messages one by one, and their answers
//! are collected here.

use std::collections::HashMap;

use rmcp::model::RequestId;

#[derive(Default)]
pub(super) struct Batches {
    open: HashMap<u64, Batch>,
    /// The batch of each request that has no answer yet.
    awaited: HashMap<RequestId, u64>,
    begun: u64,
}

struct Batch {
    answers: Vec<String>,
    missing: usize,
}

impl Batches {
    /// Begins a batch that has `answers` already, and waits for those to `requests`. Gives its line
    /// if it is complete.
    pub(super) fn begin(
        &mut self,
        answers: Vec<String>,
        requests: Vec<RequestId>,
    ) -> Option<String> {
        if requests.is_empty() {
            return line(&answers);
        }
        self.begun += 1;
        self.open.insert(self.begun, Batch { answers, missing: requests.len() });
        self.awaited.extend(requests.into_iter().map(|id| (id, self.begun)));
        None
    }

    /// Takes the answer to a request, or none if it was cancelled. Gives the line that can be
    /// written: the answer itself if the request came alone, and otherwise the batch once it is
    /// complete.
    pub(super) fn settle(&mut self, id: &RequestId, answer: Option<String>) -> Option<String> {
        let Some(number) = self.awaited.remove(id) else { return answer };
        let batch = self.open.get_mut(&number)?;
        batch.answers.extend(answer);
        batch.missing -= 1;
        if batch.missing > 0 {
            return None;
        }
        line(&self.open.remove(&number)?.answers)
    }
}

/// A batch without answers gets no line at all.
fn line(answers: &[String]) -> Option<String> {
    (!answers.is_empty()).then(|| format!("[{}]", answers.join(",")))
}
