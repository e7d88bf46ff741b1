use serde_json::Value;

/// How a UI node looks. It never affects behaviour.
pub type Presentation = Box<Value>;

/// The application's look, merged over the default theme.
pub type Theme = Value;
