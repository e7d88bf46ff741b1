//! Parameters, and the calls that supply them.

use super::{Arguments, Type, records};
use crate::Id;

records! {
    /// An input of an action, a route, a named expression or an integration operation.
    pub struct Parameter {
        #[shape(names = Declaration)]
        pub id: Id,
        /// A label. A route's `:name` segment binds the parameter with that name.
        pub name: Option<String>,
        pub value_type: Option<Type>,
        /// Whether every caller must supply it.
        #[serde(default)]
        pub required: bool,
    }
}

/// A place where a node runs, evaluates or goes to another one.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub callee: &'a Id,
    pub passes: Passes<'a>,
}

/// What a call gives to the parameters of its callee.
#[derive(Clone, Copy)]
pub enum Passes<'a> {
    Arguments(&'a Arguments),
    /// It has no place for arguments, so the callee may require none.
    Nothing,
    /// Another node supplies them, as a submit button does for its form.
    ThroughAnother,
}

impl<'a> Call<'a> {
    pub fn with(callee: &'a Id, arguments: &'a Arguments) -> Self {
        Self { callee, passes: Passes::Arguments(arguments) }
    }
}
