//! The queries of one invocation that are asked together, and how far each has got.

use axiom_schema::Id;

use super::{Answer, QueryId, Reads, Recipient};
use crate::adapter::Completion;
use crate::transport::cache::FillId;

pub(super) enum Progress {
    /// It waits for a request of its own, or for its item of a batch.
    Fetching,
    /// It waits for the cache.
    Filling(FillId),
    Answered(Answer),
}

pub(super) struct Group {
    operation_id: Id,
    /// In the order of the queries. It ends at the first error, since that ends the invocation.
    queries: Vec<Progress>,
    /// Completed once every query is answered.
    done: Option<Completion<()>>,
}

impl Group {
    pub(super) fn new(operation_id: Id, queries: Vec<Progress>, done: Completion<()>) -> Self {
        let mut group = Self { operation_id, queries, done: Some(done) };
        group.end_if_answered();
        group
    }

    fn end_if_answered(&mut self) {
        let is_answered = self.queries.iter().all(|query| matches!(query, Progress::Answered(_)));
        if let Some(done) = self.done.take_if(|_| is_answered) {
            done.succeed(());
        }
    }
}

impl Reads {
    /// Does nothing if the query has been given up.
    pub(super) fn answer_query(&mut self, id: QueryId, answer: Answer) {
        let Some(group) = self.groups.get_mut(&id.group) else { return };
        if id.position >= group.queries.len() {
            return;
        }
        let next = QueryId { position: id.position + 1, ..id };
        let unneeded =
            if answer.is_err() { group.queries.split_off(next.position) } else { Vec::new() };
        group.queries[id.position] = Progress::Answered(answer);
        group.end_if_answered();
        let operation_id = group.operation_id;
        self.give_up(operation_id, next, &unneeded);
    }

    /// Returns the group's answers, up to the first that is missing.
    pub(super) fn close_group(&mut self, group: u64) -> Vec<Answer> {
        let Some(Group { operation_id, queries, .. }) = self.groups.remove(&group) else {
            return Vec::new();
        };
        self.give_up(operation_id, QueryId { group, position: 0 }, &queries);
        let mut answers = Vec::new();
        for query in queries {
            let Progress::Answered(answer) = query else { break };
            answers.push(answer);
        }
        answers
    }

    /// Stops waiting for these queries, of which `first` is the first. A request that nobody else
    /// waits for is thereby cancelled.
    fn give_up(&mut self, operation_id: Id, first: QueryId, queries: &[Progress]) {
        for (position, progress) in (first.position..).zip(queries) {
            let id = QueryId { position, ..first };
            match *progress {
                Progress::Fetching => _ = self.wanted.remove(&(operation_id, Recipient::Query(id))),
                Progress::Filling(fill) => {
                    let cache = self.caches.get_mut(&operation_id);
                    let was_last_waiter = cache.is_some_and(|cache| cache.leave(fill, &id));
                    if was_last_waiter {
                        self.wanted.remove(&(operation_id, Recipient::Fill(fill)));
                    }
                }
                Progress::Answered(_) => {}
            }
        }
    }
}
