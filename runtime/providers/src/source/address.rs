//! Topics and URLs with a subscription's arguments in them. An argument stays text: it never adds a
//! level, a wildcard or a parameter.

use axiom_runtime::{Record, Value};
use axiom_schema::ir::SubscriptionNode;
use url::Url;

use super::source_name;
use crate::remote::encode_component;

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
        let mut holes = Vec::new();
        for piece in pieces {
            let (name, after) = piece.split_once('}').ok_or("a `{` is not closed")?;
            if node.arguments.iter().all(|(key, _)| key.as_str() != name) {
                return Err(format!("`{{{name}}}` is not an argument of `{}`", node.id));
            }
            holes.push((name.to_owned(), after.to_owned()));
        }
        Ok(Self { head, holes })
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
        let mut text = self.head.clone();
        for (name, after) in &self.holes {
            let invalid = |why| format!("the argument `{name}` {why}");
            let value = arguments.get(name).and_then(text_of).ok_or_else(|| invalid("is null"))?;
            text += &write(&value).map_err(invalid)?;
            text += after;
        }
        Ok(text)
    }
}

fn text_of(argument: &Value) -> Option<String> {
    match argument {
        Value::Null => None,
        Value::List(_) | Value::Record(_) => serde_json::to_string(argument).ok(),
        scalar => Some(scalar.text().into()),
    }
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
        self.0.fill(arguments, |text| {
            if !is_topic_level(text) {
                return Err(
                    "cannot be in a topic: it is empty, starts with `$`, or holds `/`, `+`, `#` or \
                     a control",
                );
            }
            Ok(text.to_owned())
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
        let text =
            path.map_or_else(|| format!("/{}", encode_component(source_name(node))), str::to_owned);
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
            _ => Ok(encode_component(text)),
        })?;
        Ok((path, self.query.fill(arguments, |text| Ok(encode_component(text)))?))
    }

    /// The arguments that it does not mention join the query.
    pub(super) fn fill(&self, origin: &Url, arguments: &Record) -> Result<Url, String> {
        let (path, query) = self.stream(arguments)?;
        let mut query = if query.is_empty() { Vec::new() } else { vec![query] };
        for (name, value) in arguments.iter() {
            let is_mentioned = self.path.mentions(name) || self.query.mentions(name);
            if !is_mentioned && let Some(text) = text_of(value) {
                query.push(format!("{}={}", encode_component(name), encode_component(&text)));
            }
        }
        let mut url = origin.clone();
        url.set_path(&path);
        url.set_query((!query.is_empty()).then(|| query.join("&")).as_deref());
        Ok(url)
    }
}
