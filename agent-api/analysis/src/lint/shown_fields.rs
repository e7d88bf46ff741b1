//! The fields that a UI node shows, against the records that it shows them from.

use axiom_schema::graph::Widget;

use super::fit::records::{field_of, read};
use super::operands;
use crate::checker::Check;

pub(super) fn node(cx: &mut Check) {
    match cx.node.as_widget() {
        Some(Widget::FieldDisplay { source, field_id, .. }) => read(cx, source, field_id),
        Some(Widget::Input(input)) => {
            if let Some(options) = &input.options
                && let Some(member) = operands::member_type(cx, &options.source)
            {
                for id in options.label_field_id.iter().chain([&options.value_field_id]) {
                    field_of(cx, &member, id);
                }
            }
        }
        _ => {}
    }
}
