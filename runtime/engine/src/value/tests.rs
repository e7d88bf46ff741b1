use serde_json::json;

use super::{KeyOrder, Value};

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn text_becomes_a_number_as_in_javascript() {
    let number = |text: &str| Value::from(text).number();
    let tie_broken_far_down = format!("0x20000000000001{}1", "0".repeat(30));
    for (text, expected) in [
        ("", 0.0),
        ("\u{feff} 007\n", 7.0),
        ("1.", 1.0),
        ("-.5E1", -5.0),
        ("+Infinity", f64::INFINITY),
        ("0XfF", 255.0),
        ("0b11", 3.0),
        (&tie_broken_far_down, (2_f64.powi(53) + 2.0) * 16_f64.powi(31)),
    ] {
        assert_eq!(number(text), expected, "{text}");
    }
    for text in
        ["1_0", "12px", "inf", "infinity", "NaN", "-0x1", "0x", "0o8", ".", "e1", "\u{85}1", "0xé"]
    {
        assert!(number(text).is_nan(), "{text}");
    }
}

#[test]
fn a_number_becomes_text_as_in_javascript() {
    for (number, expected) in [
        (-0.0, "0"),
        (1e20, "100000000000000000000"),
        (1e21, "1e+21"),
        (1.5e-7, "1.5e-7"),
        (f64::NAN, "NaN"),
    ] {
        assert_eq!(Value::from(number).text(), expected);
    }
}

#[test]
fn keys_keep_their_order_except_in_fixtures() {
    let record = parse(r#"{"b": 1, "10": [null, "\u0001"], "02": 3, "2": 4, "b": 5}"#);
    assert_eq!(record.text(), r#"{"b":5,"10":[null,"\u0001"],"02":3,"2":4}"#);
    assert_eq!(
        record.text_in(KeyOrder::JavaScript),
        r#"{"2":4,"10":[null,"\u0001"],"b":5,"02":3}"#
    );
    assert_eq!(record.canonical(), r#"{"02":3,"10":[null,"\u0001"],"2":4,"b":5}"#);
}

#[test]
fn equal_values_have_one_fingerprint() {
    let wide = |keys: &mut dyn Iterator<Item = u32>| {
        Value::Record(keys.map(|key| (key.to_string(), 1.0.into())).collect())
    };
    for (one, other) in [
        (parse(r#"{"a": 0, "b": [1]}"#), parse(r#"{"b": [1.0], "a": -0.0}"#)),
        (wide(&mut (0..40)), wide(&mut (0..40).rev())),
    ] {
        assert_eq!((&one, one.fingerprint()), (&other, other.fingerprint()));
        assert!(!one.is_identical(&other));
    }
    assert_ne!(parse(r#"{"a": null}"#), parse("{}"));
    assert_ne!(wide(&mut (0..40)), wide(&mut (1..41)));
}

#[test]
fn json_has_no_form_for_what_is_not_finite() {
    let numbers = Value::from([f64::INFINITY, -0.0, 2.0, 0.5].map(Value::from).to_vec());
    assert_eq!(serde_json::to_value(numbers).unwrap(), json!([null, 0, 2, 0.5]));
}
