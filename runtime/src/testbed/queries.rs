//! Queries and live queries.

use axiom_schema::Diagnostic;
use axiom_schema::protocol::{LiveMessage, LiveRequest, QueryRequest, QueryResult};

use super::{Error, Testbed};
use crate::Value;
use crate::authority::LiveStatus;

impl Testbed {
    pub fn query(&mut self, request: QueryRequest<Value>) -> Result<QueryResult<Value>, Error> {
        self.call(|authority, reply| authority.query(request, reply))
    }

    /// Gives the id of the subscription, or the refusal. A resumed stream keeps its id, and takes
    /// the place of the stream that it resumes.
    pub fn open_live_query(
        &mut self,
        request: LiveRequest<Value>,
    ) -> Result<Result<String, Diagnostic>, Error> {
        let stream = match self.call(|it, reply| it.open_live_query(request, || (), reply))? {
            Ok(stream) => stream,
            Err(why) => return Ok(Err(why)),
        };
        let id = stream.subscription_id().to_owned();
        self.live_streams.insert(id.clone(), stream);
        self.settle()?;
        Ok(Ok(id))
    }

    /// Takes the oldest unread messages. A stream is forgotten once it has given `closed`.
    pub fn read_live_query(
        &mut self,
        subscription_id: &str,
        max: usize,
    ) -> Result<Vec<LiveMessage<Value>>, Error> {
        self.settle()?;
        let stream =
            self.live_streams.get(subscription_id).ok_or_else(|| unknown(subscription_id))?;
        let unread = std::iter::from_fn(|| stream.take());
        let messages: Vec<_> = unread.take(max).map(|news| news.message()).collect();
        if messages.last() == Some(&LiveMessage::Closed) {
            self.live_streams.remove(subscription_id);
        }
        Ok(messages)
    }

    pub fn close_live_query(&mut self, subscription_id: &str) -> Result<(), Error> {
        self.live_streams.remove(subscription_id).ok_or_else(|| unknown(subscription_id))?;
        self.settle()
    }

    pub fn inspect_live_queries(&self) -> Vec<LiveStatus> {
        self.authority.inspect_live_queries()
    }
}

fn unknown(subscription_id: &str) -> Error {
    Error::Refused(format!("No live query with the id `{subscription_id:.200}` is open."))
}
