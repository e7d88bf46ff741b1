//! Topics and URLs with a subscription's arguments in them. An argument stays text: it never adds a
//! level, a wildcard or a parameter.

use axiom_runtime::{Record, Value};
use axiom_schema::ir::SubscriptionNode;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use super::source_name;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Text in which `{name}` stands for an argument.
struct Template {
    head: String,
    /// Each argument, with the text after it.
    holes: Vec<(String, String)>,
}

impl Template {
    fn new(text: &str, node: &SubscriptionNode) -> Result<Self, String> {
        let mut pieces = text.split('{');
        let head = pieces.next().unwrap_or_default().to_owned();
        let holes = pieces.map(|piece| match piece.split_once('}') {
            None => Err("a `{` is not closed".to_owned()),
            Some((name, after)) if node.arguments.iter().any(|(key, _)| key.as_str() == name) => {
                Ok((name.to_owned(), after.to_owned()))
            }
            Some((name, _)) => Err(format!("`{{{name}}}` is not an argument of `{}`", node.id)),
        });
        Ok(Self { head, holes: holes.collect::<Result<_, _>>()? })
    }

    fn mentions(&self, argument: &str) -> bool {
        self.holes.iter().any(|(name, _)| name == argument)
    }

    /// `write` gives an argument's spelling, or says why it has none.
    fn fill(
        &self,
        arguments: &Record,
        write: fn(&str) -> Result<String, &'static str>,
    ) -> Result<String, String> {
        self.holes.iter().try_fold(self.head.clone(), |text, (name, after)| {
            let spelling = arguments
                .get(name)
                .and_then(text_of)
                .ok_or("is null")
                .and_then(|value| write(&value));
            Ok(text + &spelling.map_err(|why| format!("the argument `{name}` {why}"))? + after)
        })
    }
}

fn text_of(argument: &Value) -> Option<String> {
    match argument {
        Value::Null => None,
        Value::List(_) | Value::Record(_) => serde_json::to_string(argument).ok(),
        scalar => Some(scalar.text().into()),
    }
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// An MQTT topic filter.
pub(super) struct Topic(Template);

impl Topic {
    pub(super) fn new(node: &SubscriptionNode, topic: Option<&str>) -> Result<Self, String> {
        let template = Template::new(topic.unwrap_or(source_name(node)), node)?;
        let sample = template
            .holes
            .iter()
            .fold(template.head.clone(), |text, (_, after)| text + "x" + after);
        if !rumqttc::valid_filter(&sample) {
            return Err(
                "this is no topic filter: `+` must be a whole level, and `#` the whole last one"
                    .into(),
            );
        }
        Ok(Self(template))
    }

    /// MQTT has no escapes, so an argument that it would read as more than text is refused.
    pub(super) fn fill(&self, arguments: &Record) -> Result<String, String> {
        self.0.fill(arguments, |text| match is_topic_level(text) {
            true => Ok(text.to_owned()),
            false => Err("cannot be in a topic: it is empty, starts with `$`, or holds `/`, `+`, `#` or a control"),
        })
    }
}

pub(super) fn is_topic_level(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('$')
        && !text.contains(|it: char| "/+#".contains(it) || it.is_control())
}

/// A path and a query.
pub(super) struct Location {
    path: Template,
    query: Template,
}

impl Location {
    pub(super) fn new(node: &SubscriptionNode, path: Option<&str>) -> Result<Self, String> {
        let text = path.map_or_else(|| format!("/{}", encoded(source_name(node))), str::to_owned);
        if !text.starts_with('/') {
            return Err("a path starts with `/`".into());
        }
        let (path, query) = text.split_once('?').unwrap_or((&text, ""));
        Ok(Self { path: Template::new(path, node)?, query: Template::new(query, node)? })
    }

    /// The path and the query as they were written, which together name a stream.
    pub(super) fn stream(&self, arguments: &Record) -> Result<(String, String), String> {
        let path = self.path.fill(arguments, |text| match text {
            // URLs resolve dots even when they are percent-encoded.
            "" | "." | ".." => Err("cannot be in a path: it is empty, `.` or `..`"),
            _ => Ok(encoded(text)),
        })?;
        Ok((path, self.query.fill(arguments, |text| Ok(encoded(text)))?))
    }

    /// The arguments that it does not mention join the query.
    pub(super) fn fill(&self, origin: &Url, arguments: &Record) -> Result<Url, String> {
        let (path, query) = self.stream(arguments)?;
        let others = arguments
            .iter()
            .filter(|(name, _)| !self.path.mentions(name) && !self.query.mentions(name));
        let others = others
            .filter_map(|(name, value)| Some(encoded(name) + "=" + &encoded(&text_of(value)?)));
        let query: Vec<_> =
            [query].into_iter().filter(|query| !query.is_empty()).chain(others).collect();
        let mut url = origin.clone();
        url.set_path(&path);
        url.set_query((!query.is_empty()).then(|| query.join("&")).as_deref());
        Ok(url)
    }
}
