//! How UI nodes look: resolution, and the findings about it.

use axiom_schema::Id;
use axiom_schema::graph::{Header, Ui, Widget};

use crate::check::Check;
use crate::rule::Flaws;

/// What the checks of other nodes may know of a UI node.
#[derive(PartialEq)]
pub(crate) struct Outline {
    /// A button's action.
    pub action_id: Option<Id>,
}

impl Outline {
    pub fn of(ui: &Ui) -> Self {
        Self { action_id: if let Widget::Button(button) = &ui.widget { Some(button.action_id) } else { None } }
    }
}

pub(crate) fn check_node(_: &mut Check) {}

pub(crate) fn check_theme(_: &mut Flaws, _: &Header) {}
