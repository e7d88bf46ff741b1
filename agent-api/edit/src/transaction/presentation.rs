//! The operations on a UI node's presentation. That may be any JSON, which validation then reports
//! on, so they store what their caller wrote.

use axiom_schema::Id;
use serde_json::Value;

use super::edit::{Edited, Editor, put};
use super::operation::Object;

const PRESENTATION: &str = "presentation";

impl Editor<'_> {
    pub(super) fn set_presentation(&mut self, id: Id, presentation: Option<Object>) -> Edited<()> {
        let node = self.ui_node(id)?;
        self.edit_json(node, |node| {
            put(as_object(node, "")?, PRESENTATION, presentation);
            Ok(())
        })
    }

    /// Sets keys of the presentation, or of its member `within`. A `null` removes its key.
    pub(super) fn set_in_presentation(
        &mut self,
        id: Id,
        within: Option<&str>,
        members: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
    ) -> Edited<()> {
        let node = self.ui_node(id)?;
        self.edit_json(node, |node| {
            let (mut object, mut pointer) = (as_object(node, "")?, String::new());
            for key in [PRESENTATION].into_iter().chain(within) {
                pointer += &format!("/{key}");
                object = as_object(object.entry(key).or_insert(Value::Null), &pointer)?;
            }
            for (key, value) in members {
                put(object, key.as_ref(), value);
            }
            Ok(())
        })
    }
}

/// A `null` becomes an empty object.
fn as_object<'a>(value: &'a mut Value, pointer: &str) -> Edited<&'a mut Object> {
    if value.is_null() {
        *value = Object::new().into();
    }
    value.as_object_mut().ok_or_else(|| format!("the value at {pointer} is not an object").into())
}
