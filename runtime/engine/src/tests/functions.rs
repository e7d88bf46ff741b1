//! The functions that Axiom 0.9 does not have.

use super::support::*;

/// `arguments` is the text of a JSON array.
fn called(function: &str, arguments: &str) -> Result<Json, String> {
    let arguments: Vec<Json> = serde_json::from_str(arguments).unwrap();
    let arguments: Json = arguments.into_iter().map(lit).collect();
    let result = json!({"kind": "call", "function": function, "arguments": arguments});
    match Ir::new().action("it", json!({"result": result})).start().run("it", 0) {
        Ok(applied) => Ok(serde_json::to_value(applied.value).unwrap()),
        Err(why) => Err(why[0].message.clone()),
    }
}

/// Each line is a function, its arguments, `=>` and its value.
fn check(lines: &str) {
    for line in lines.trim().lines() {
        let (function, rest) = line.trim().split_once(' ').unwrap();
        let (arguments, expected) = rest.split_once(" => ").unwrap();
        assert_eq!(
            called(function, arguments),
            Ok(serde_json::from_str(expected).unwrap()),
            "{line}"
        );
    }
}

#[test]
fn times_move_in_utc_and_the_end_of_a_month_is_clamped() {
    check(
        r#"
        add-time ["2024-01-31", 1, "month"] => "2024-02-29"
        add-time ["2024-02-29", -1, "year"] => "2023-02-28"
        add-time ["2024-12-31", 1, "d"] => "2025-01-01"
        add-time ["2024-12-31", 25, "h"] => "2025-01-01"
        add-time ["2026-03-29T01:30:00+01:00", 1.5, "h"] => "2026-03-29T02:00:00.000Z"
        add-time ["2026-01-01T00:00:00.000Z", -1, "ms"] => "2025-12-31T23:59:59.999Z"
        add-time [null, 1, "d"] => null
        time-between ["2026-01-01", "2026-03-01", "d"] => 59
        time-between ["2026-01-02T00:00:00Z", "2026-01-01T22:30:00Z", "h"] => -1
        time-between ["2026-01-01", "2026-01-01T00:01:59Z", "min"] => 1
        date-of ["2026-06-30T22:30:00Z"] => "2026-06-30"
        date-of ["2026-06-30T22:30:00Z", "Europe/Oslo"] => "2026-07-01"
        date-of ["2026-12-30T22:30:00Z", "Europe/Oslo"] => "2026-12-30"
        date-of ["2026-01-01", "America/Los_Angeles"] => "2026-01-01"
        date-of ["9999-12-31T12:00:00Z", "Asia/Tokyo"] => "9999-12-31"
        "#,
    );
}

#[test]
fn a_half_is_rounded_away_from_zero_on_the_digits_that_were_written() {
    check(
        r#"
        round [1.005, 2] => 1.01
        round [-2.5] => -3
        round [0.5] => 1
        round [0.049, 1] => 0
        round [0.004, 1] => 0
        round [9.995, 2] => 10
        round [1250, -2] => 1300
        round [0.1, 30] => 0.1
        round [1e300, 2] => 1e300
        floor [-1.5] => -2
        ceil [1.2] => 2
        abs [-3] => 3
        min [[3, null, 1]] => 1
        max [["2026-01-02", "2026-01-10"]] => "2026-01-10"
        max [[]] => null
        quotient [-7, 2] => -3
        remainder [-7, 2] => -1
        whole [4] => 4
        finite [0.5] => 0.5
        "#,
    );
}

#[test]
fn texts_and_lists_are_cut_by_characters_and_members() {
    check(
        r#"
        trim ["\ufeff a b\n"] => "a b"
        trim [null] => ""
        substring-before ["a@b@c", "@"] => "a"
        substring-after ["a@b@c", "@"] => "b@c"
        substring-before ["abc", ""] => "abc"
        substring-after ["abc", "x"] => ""
        split ["a,,b", ","] => ["a", "", "b"]
        split ["a😀", ""] => ["a", "😀"]
        split [null, ","] => null
        join [["a", "b"], ", "] => "a, b"
        list [1, null] => [1, null]
        item [[5, 6], 1] => 6
        item [[5, 6], -1] => null
        slice ["a😀bc", 1, 3] => "😀b"
        slice [[1, 2, 3], -5, 2] => [1, 2]
        slice ["abc", 2, 1] => ""
        slice ["abc", 1] => "bc"
        size ["😀"] => 1
        uppercase ["straße"] => "STRASSE"
        includes ["Rush", "rush"] => false
        includes [[null], null] => true
        starts-with ["abc", "ab"] => true
        ends-with ["abc", "ab"] => false
        "#,
    );
}

#[test]
fn an_argument_that_makes_no_sense_is_named_and_not_quoted() {
    for (function, arguments, expected) in [
        ("add-time", r#"["31/12/2020", 1, "d"]"#, "a date or a datetime as argument 1"),
        ("add-time", r#"["2020-12-31", 1, "week"]"#, "only the units"),
        ("add-time", r#"["2020-12-31", 0.5, "month"]"#, "a whole number"),
        ("add-time", r#"["2020-12-31", 1e300, "d"]"#, "outside the years"),
        ("add-time", r#"["2020-12-31", -3000, "year"]"#, "outside the years"),
        ("time-between", r#"["2020-12-31", "2021-12-31", "year"]"#, "only the units"),
        ("date-of", r#"["2020-12-31T00:00:00Z", "Mars/Olympus"]"#, "IANA time zone"),
        ("round", r#"["1"]"#, "a finite number as argument 1, but was given a string"),
        ("abs", "[]", "but was given null"),
        ("min", r#"[[1, "a"]]"#, "only numbers, or only strings"),
        ("quotient", "[1, 0]", "divide by zero"),
        ("whole", "[0.5]", "a whole number"),
        ("join", r#"[[1], ""]"#, "a collection of strings"),
    ] {
        let message = called(function, arguments).unwrap_err();
        assert!(message.contains(expected) && message.contains(function), "{message}");
    }
}
