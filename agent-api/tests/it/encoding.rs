//! Typed values are written back over their text, and all that did not change keeps its bytes.

use std::any::Any;
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::Arc;

use axiom_agent_api::{CompileTarget, Graph, Workspace};
use axiom_fixture::build::{binary, literal, primitive, read};
use axiom_schema::graph::presentation::{Align, Density, Spacing};
use axiom_schema::graph::{
    Arguments, Def, Expr, Field, Guard, Header, Metadata, Node, ObjectEntry, Op, Parameter,
    Presentation, QueryParameter,
};
use axiom_schema::ir::{ClientIr, ServerIr};
use axiom_schema::shape::{Encoder, Entries, Shape, decode, decode_value};
use axiom_schema::transport::Policies;
use axiom_schema::{FieldId, Id};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::example_texts;

fn examples() -> Vec<Graph> {
    example_texts(".axiom.json").iter().map(|text| Graph::parse(text).unwrap()).collect()
}

/// The JSON after `change` was made to its typed view.
#[track_caller]
fn changed<T: Shape>(
    json: Value,
    change: impl FnOnce(&mut T, &mut Encoder),
) -> Result<String, String> {
    let (old, mut encoder) = (decode_value::<T>(&json).0, Encoder::default());
    let mut new = old.clone();
    change(&mut new, &mut encoder);
    let json = encoder.encode_over(&new, &old, json).map_err(|error| error.to_string())?;
    Ok(json.to_string())
}

#[track_caller]
fn assert_survives_encoding<T: Shape + Debug>(mut value: T) {
    // The content of metadata is in the text alone.
    value.for_each_mut(|metadata: &mut Option<Metadata>, _| *metadata = None);
    assert_eq!(decode_value(&Encoder::default().encode(&value)), (value, Vec::new()));
}

#[test]
fn a_node_that_is_decoded_and_encoded_has_the_same_bytes() {
    for graph in examples() {
        for (_, node) in graph.nodes() {
            let json = node.encoded(&Node::clone(node), &mut Encoder::default()).unwrap();
            let written = graph.rewrite_node(node, &json).unwrap();
            assert_eq!(written.member().text(), node.member().text());
        }
    }
}

#[test]
fn a_value_that_is_encoded_from_nothing_decodes_to_itself() {
    for graph in examples() {
        for (_, node) in graph.nodes() {
            assert_survives_encoding(Node::clone(node));
        }
        assert_survives_encoding(Header::clone(graph.header()));
        let mut workspace = Workspace::new(graph);
        let mut compile = |target| json!(workspace.compile(None, target).unwrap());
        assert_survives_encoding(decode_value::<ServerIr>(&compile(CompileTarget::Server)).0);
        assert_survives_encoding(decode_value::<ClientIr>(&compile(CompileTarget::Client)).0);
    }
    for text in example_texts(".policies.json") {
        assert_survives_encoding(decode::<Policies>(&text).unwrap().0);
    }
}

/// Gives every object that has fixed keys an unknown key, each with a value of its own.
fn sprinkle(node: &mut Value) {
    let (mut objects, mut free_form) = (BTreeSet::new(), BTreeSet::new());
    decode_value::<Node>(node).0.for_each_part(|part: &dyn Any, at| {
        let is_free_form =
            part.is::<Value>() || part.is::<Arguments>() || part.is::<Presentation>();
        if is_free_form { &mut free_form } else { &mut objects }.insert(at.to_string());
        true
    });
    for (number, pointer) in objects.difference(&free_form).enumerate() {
        if let Some(Value::Object(members)) = node.pointer_mut(pointer) {
            let mark = format!("MARK{number}KRAM");
            members.shift_insert(number % (members.len() + 1), "x-mark".into(), mark.into());
        }
    }
}

/// A document with this one node. Each mark becomes a number that no `Value` can hold, so it only
/// survives an edit as text.
fn document(node: &Value) -> String {
    let text = format!("{:#}", json!({"nodes": {"node": node}, "edges": {}}));
    text.replace("\"MARK", "12345678901234567890123").replace("KRAM\"", ".50")
}

/// A node's typed view and its JSON, to which each edit is made separately.
struct Twins<'a> {
    typed: Node,
    json: Value,
    encoder: Encoder,
    random: &'a mut Rng,
}

impl Twins<'_> {
    /// Changes one of the `T`s that are written in the node, if there are any.
    fn edit<T: Shape>(&mut self, change: impl FnOnce(&mut T, &mut Value, &mut Encoder, &mut Rng)) {
        let mut pointers = Vec::new();
        self.typed.for_each_mut(|_: &mut T, at| pointers.push(at.to_string()));
        pointers.retain(|pointer| self.json.pointer(pointer).is_some_and(|json| !json.is_null()));
        let Some(pointer) = self.random.choice(pointers) else { return };
        let mut change = Some(change);
        self.typed.for_each_mut(|part: &mut T, at| {
            if let Some(change) = change.take_if(|_| at.to_string() == pointer) {
                change(
                    part,
                    self.json.pointer_mut(&pointer).unwrap(),
                    &mut self.encoder,
                    self.random,
                );
            }
        });
    }

    /// Inserts `new`, removes an item or shuffles the items.
    fn edit_list<T: Shape, List>(&mut self, new: Value)
    where
        List: Shape + AsRef<[T]> + From<Vec<T>>,
    {
        self.edit(|list: &mut List, json, encoder, random| {
            let typed = list.as_ref().iter().cloned();
            let mut items: Vec<_> = typed.zip(json.as_array().unwrap().clone()).collect();
            // Of two equal items, nothing tells which one was removed or moved.
            let is_repeated = |at: usize| items[..at].iter().any(|(item, _)| *item == items[at].0);
            if (0..items.len()).any(is_repeated) {
                return;
            }
            match random.u8(..3) {
                0 if !items.is_empty() => drop(items.remove(random.usize(..items.len()))),
                1 => random.shuffle(&mut items),
                _ => items.insert(random.usize(..=items.len()), (encoder.quote(new.clone()), new)),
            }
            let (typed, written): (Vec<_>, Vec<_>) = items.into_iter().unzip();
            (*list, *json) = (typed.into(), written.into());
        });
    }

    fn edit_at_random(&mut self) {
        let expression = json!({"own": [1], "value": "new", "kind": "literal"});
        let declared = json!({"valueType": primitive("date"), "own": null, "id": "new"});
        let target = json!({"kind": "state", "stateId": "new"});
        match self.random.u8(..14) {
            0 => self.edit(|id: &mut Id, json, _, _| (*id, *json) = (Id::new("new"), json!("new"))),
            1 => self.edit(|id: &mut FieldId, json, _, _| {
                (*id, *json) = (FieldId::new("new"), json!("new"))
            }),
            2 => self.edit(|text: &mut String, json, _, _| {
                (*text, *json) = ("new".into(), json!("new"))
            }),
            3 => self.edit(|flag: &mut bool, json, _, _| (*flag, *json) = (!*flag, json!(!*flag))),
            4 => self.edit(|number: &mut f64, json, _, _| (*number, *json) = (77.0, json!(77))),
            5 => self.edit(|arguments: &mut Entries<Expr>, json, encoder, _| {
                let added = (Id::new("added"), encoder.quote(expression.clone()));
                *arguments = arguments.iter().cloned().chain([added]).collect();
                json["added"] = expression;
            }),
            6 => self.edit_list::<Id, Vec<_>>(json!("new")),
            7 => self.edit_list::<Expr, Vec<_>>(expression),
            8 => self.edit_list::<Field, Vec<_>>(declared),
            9 => self.edit_list::<Parameter, Arc<[_]>>(declared),
            10 => self.edit_list::<Guard, Vec<_>>(json!({"own": 1, "condition": expression})),
            11 => self
                .edit_list::<ObjectEntry, Vec<_>>(json!({"value": expression, "fieldId": "new"})),
            12 => self.edit_list::<QueryParameter, Vec<_>>(declared),
            _ => {
                self.edit_list::<Op, Vec<_>>(json!({"own": 1, "target": target, "kind": "remove"}))
            }
        }
    }
}

#[test]
fn a_typed_edit_gives_the_text_that_the_same_edit_of_the_json_gives() {
    let rounds = std::env::var("AXIOM_SEEDS").map_or(12, |rounds| rounds.parse().unwrap());
    let (random, mut edits) = (&mut Rng::with_seed(12), 0);
    for example in examples() {
        for (_, node) in example.nodes() {
            let mut json = node.to_value();
            sprinkle(&mut json);
            let graph = Graph::parse(&document(&json)).unwrap();
            let node = graph.node(Id::new("node")).unwrap();
            for _ in 0..rounds {
                let (typed, encoder) = (Node::clone(node), Encoder::default());
                let mut twins = Twins { typed, json: json.clone(), encoder, random };
                twins.edit_at_random();
                if twins.typed == ***node {
                    continue;
                }
                let encoded = node.encoded(&twins.typed, &mut twins.encoder).unwrap();
                let written = graph.rewrite_node(node, &encoded).unwrap();
                assert_eq!(**written, twins.typed);
                let mut edited = graph.clone();
                edited.put_node(written);
                assert_eq!(edited.to_string(), document(&twins.json));
                edits += 1;
            }
        }
    }
    assert!(edits > 40 * rounds, "only {edits} edits changed anything");
}

#[test]
fn an_item_that_is_both_moved_and_edited_keeps_its_unknown_keys() {
    let field = |id: &str, is_required: bool| json!({"own": id, "id": id, "valueType": primitive("date"), "required": is_required});
    let before = json!([field("a", false), field("b", false)]);
    let after = changed(before, |fields: &mut Vec<Field>, _| {
        fields.reverse();
        for field in fields {
            field.required = true;
        }
    });
    assert_eq!(after.unwrap(), json!([field("b", true), field("a", true)]).to_string());

    let test = |own: u8, left: &str, operator: &str| {
        let mut test = binary(read(left), operator, literal(own));
        test["own"] = own.into();
        test
    };
    let before = json!([test(1, "a", "eq"), test(2, "b", "gt"), test(3, "c", "lt")]);
    let after = changed(before, |tests: &mut Vec<Expr>, _| {
        tests.remove(0);
        tests.reverse();
        tests.for_each_mut(|id: &mut Id, _| *id = Id::new("z"));
    });
    assert_eq!(after.unwrap(), json!([test(3, "z", "lt"), test(2, "z", "gt")]).to_string());
}

#[test]
fn nulls_defaults_and_malformed_parts_stay_and_a_change_inside_one_is_refused() {
    let action = json!({"id": "a", "kind": "action", "name": null, "destructive": false,
        "guards": 5, "operations": [7], "metadata": {"free": 1}});
    let with = |change: fn(&mut axiom_schema::graph::Action)| {
        changed(action.clone(), |node: &mut Node, _| {
            let Def::Action(action) = &mut node.def else { panic!("it is an action") };
            change(action);
        })
    };
    let mut expected = action.clone();
    expected["requiresConfirmation"] = true.into();
    assert_eq!(with(|action| action.requires_confirmation = true), Ok(expected.to_string()));
    let refused = with(|action| action.guards.push(decode_value(&json!({})).0));
    assert_eq!(refused.unwrap_err(), "the value at /guards is not a list");
}

#[test]
fn a_change_of_kind_keeps_unknown_keys_and_the_members_that_both_kinds_have() {
    let target = json!({"own": 2, "stateId": "a", "kind": "state"});
    let before = json!({"own": 1, "kind": "set", "target": target, "value": literal(1)});
    let after = changed(before, |op: &mut Op, _| {
        *op = Op::Remove { target: op.target().unwrap().clone() };
    });
    assert_eq!(after.unwrap(), json!({"own": 1, "kind": "remove", "target": target}).to_string());
}

#[test]
fn a_presentation_keeps_its_aliases_and_shorthands_unless_they_change() {
    let before = json!({"role": "danger", "own": 1, "layout": "grid", "gap": "small"});
    let with = |change: fn(&mut Presentation)| {
        let text = changed(before.clone(), |presentation, _| change(presentation)).unwrap();
        text.strip_prefix(r#"{"role":"danger","own":1,"#).unwrap().to_owned()
    };
    assert_eq!(
        with(|it| std::sync::Arc::make_mut(&mut it.layer).style.density =
            Some(Density::Compact.into())),
        r#""layout":"grid","gap":"small","density":"compact"}"#
    );
    assert_eq!(
        with(|it| std::sync::Arc::make_mut(&mut it.layer).layout.gap = Some(Spacing::Large.into())),
        r#""layout":{"kind":"grid","gap":"large"}}"#
    );
    assert_eq!(
        with(|it| std::sync::Arc::make_mut(&mut it.layer).layout.gap = None),
        r#""layout":{"kind":"grid"}}"#
    );
    assert_eq!(
        with(|it| std::sync::Arc::make_mut(&mut it.layer).layout.align = Some(Align::End.into())),
        r#""layout":{"kind":"grid","gap":"small","align":"end"},"gap":"small"}"#
    );
}
