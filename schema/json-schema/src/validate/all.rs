//! Every error in a file of settings. No message quotes a value, since a value that stands in the
//! wrong place may be a secret.

use axiom_schema::json::{pointer_keys, pointer_step};
use axiom_schema::nearest;
use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::Value;

use super::{SchemaError, owner_of};
use crate::{choices, properties, referenced, required, tag};

/// The words in which the errors of one kind of file are told.
pub struct Vocabulary {
    /// What the file as a whole is called, such as "the deployment".
    pub whole: &'static str,
    /// The key whose value tells the forms of an object apart.
    pub tag: &'static str,
    /// The names of some definitions, each with what a message says that such a value must be.
    pub definitions: &'static [(&'static str, &'static str)],
}

impl Vocabulary {
    /// What a message calls the part at `pointer`, such as `` `limits.maxBodyBytes` ``.
    pub fn name(&self, pointer: &str) -> String {
        if pointer.is_empty() {
            return self.whole.to_owned();
        }
        format!("`{}`", pointer_keys(pointer).collect::<Vec<_>>().join("."))
    }

    fn definition(&self, name: &str) -> Option<&'static str> {
        self.definitions.iter().find(|(known, _)| *known == name).map(|(_, words)| *words)
    }
}

/// All that is wrong with `value`. `schema` holds its own `$defs`.
pub fn all_errors(value: &Value, schema: &Value, vocabulary: &Vocabulary) -> Vec<SchemaError> {
    let validator = jsonschema::validator_for(schema).expect("a generated schema is valid");
    let mut explainer = Explainer { schema, vocabulary, errors: Vec::new() };
    for error in validator.iter_errors(value) {
        explainer.explain(&error);
    }
    explainer.errors
}

struct Explainer<'a> {
    schema: &'a Value,
    vocabulary: &'a Vocabulary,
    errors: Vec<SchemaError>,
}

impl Explainer<'_> {
    fn explain(&mut self, error: &ValidationError) {
        let at = error.instance_path().as_str();
        let name = self.vocabulary.name(at);
        let owner = self.schema.pointer(owner_of(error)).unwrap_or(&Value::Null);
        let described = owner_of(error)
            .strip_prefix("/$defs/")
            .and_then(|definition| self.vocabulary.definition(definition));
        let message = match (error.kind(), described) {
            (Kind::OneOfNotValid { context } | Kind::AnyOf { context }, _) => {
                if let Some(errors) = self.meant_form(context, at) {
                    for error in errors {
                        self.explain(error);
                    }
                    return;
                }
                format!("{name} must be {}", self.allowed_forms(owner).join(", or "))
            }
            (Kind::AdditionalProperties { unexpected }, _) => {
                for key in unexpected {
                    let known = properties(owner).map(|(known, _)| known.as_str());
                    self.errors.push(SchemaError {
                        pointer: format!("{at}{}", pointer_step(key)),
                        suggestion: nearest(key, known).map(str::to_owned),
                        ..SchemaError::new(error, format!("{name} has no key `{key}`"))
                    });
                }
                return;
            }
            (Kind::Type { .. }, Some(words)) => format!("{name} must be {words}"),
            (Kind::Required { property }, _) => format!("{name} lacks {property}"),
            (Kind::Enum { options }, _) => format!("{name} must be one of {options}"),
            _ => error.masked_with(name).to_string(),
        };
        self.errors.push(SchemaError::new(error, message));
    }

    /// Given the errors of each form of a choice, those of the form that the value at `at` was
    /// meant to have. That is the one with the fewest errors among those that are not ruled out.
    fn meant_form<'e>(
        &self,
        forms: &'e [Vec<ValidationError<'static>>],
        at: &str,
    ) -> Option<&'e [ValidationError<'static>]> {
        let is_possible = |errors: &&Vec<_>| !errors.iter().any(|error| self.rules_out(error, at));
        let mut possible: Vec<_> = forms.iter().filter(is_possible).collect();
        let fewest = possible.iter().map(|errors| errors.len()).min()?;
        possible.retain(|errors| errors.len() == fewest);
        if possible.len() == 1 { Some(possible[0]) } else { None }
    }

    /// Whether the error says that the value at `at` is of another form altogether.
    fn rules_out(&self, error: &ValidationError, at: &str) -> bool {
        let tag = self.vocabulary.tag;
        match (error.kind(), error.instance_path().as_str().strip_prefix(at)) {
            (Kind::Type { .. } | Kind::Constant { .. }, Some("")) => true,
            (Kind::Constant { .. }, Some(within)) => within.strip_prefix('/') == Some(tag),
            (Kind::Required { property }, Some("")) => property == tag,
            _ => false,
        }
    }

    /// A few words for each form that `part` of the schema allows.
    fn allowed_forms(&self, part: &Value) -> Vec<String> {
        if let Some(forms) = choices(part) {
            let words: Option<Vec<_>> = forms.iter().map(|form| Some(tag(form)?.word)).collect();
            let Some(words) = words else {
                return forms.iter().flat_map(|form| self.allowed_forms(form)).collect();
            };
            let (key, words) = (self.vocabulary.tag, words.join(", "));
            return vec![format!("an object whose `{key}` is one of {words}")];
        }
        if let Some(name) = referenced(part) {
            return match self.vocabulary.definition(name) {
                Some(words) => vec![words.to_owned()],
                None => self.allowed_forms(&self.schema["$defs"][name]),
            };
        }
        if let Some(value) = part.get("const") {
            return vec![value.to_string()];
        }
        match (required(part).next(), part["type"].as_str()) {
            (Some(key), _) => vec![format!("an object with `{key}`")],
            (None, None | Some("null")) => Vec::new(),
            (None, Some(name)) => vec![format!("a JSON {name}")],
        }
    }
}
