use super::support::*;

const LIMIT: [&str; 1] = ["LIMIT_EXCEEDED"];

#[test]
fn endless_recursion_rolls_back_and_the_engine_goes_on() {
    let mut app = Ir::new()
        .does("loop", [set(whole("limit"), lit(7)), invoke("loop"), invoke("loop")])
        .named("forever", use_of("forever", get("x")))
        .does("ask", [set(whole("limit"), lit(7)), set(whole("limit"), use_of("forever", lit(1)))])
        .does("add", [set(whole("limit"), op(get("limit"), "add", lit(1)))])
        .start();
    assert_eq!(app.codes("loop", 0), LIMIT);
    assert_eq!(app.codes("ask", 0), LIMIT);
    assert_eq!(app.run("add", 0).unwrap().writes.len(), 1);
    assert_eq!(app.json("limit"), 1);
}

#[test]
fn chains_of_ten_thousand_run() {
    let mut ir = Ir::new().derived("d0", get("limit")).named("e0", get("x"));
    ir = ir.does("a0", [set(whole("limit"), use_of("e10000", get("x")))]);
    for link in 1..=10_000 {
        let [d, e, a] =
            ["d", "e", "a"].map(|kind| [link, link - 1].map(|link| format!("{kind}{link}")));
        ir = ir.derived(&d[0], op(get(&d[1]), "add", lit(1))).named(&e[0], use_of(&e[1], get("x")));
        ir = ir.does(&a[0], [invoke(&a[1])]);
    }
    let mut app = ir.start();
    assert_eq!(app.json("d10000"), 10_000);
    assert_eq!(app.codes("a10000", 5), NONE);
    assert_eq!(app.json("d10000"), 10_005);
}

#[test]
fn a_value_that_doubles_at_each_level_is_refused() {
    for doubled in
        [object([("a", get("x")), ("b", get("x"))]), call("concat", [get("x"), get("x")])]
    {
        let value = (0..60).fold(lit("eight ch"), |value, _| use_of("double", value));
        let mut app =
            Ir::new().named("double", doubled).does("it", [set(whole("limit"), value)]).start();
        assert_eq!(app.codes("it", 0), LIMIT);
    }
}

#[test]
fn state_cannot_be_nested_without_end() {
    let mut ir = Ir::new().does("wrap", [set(whole("limit"), object([("a", get("limit"))]))]);
    // Only a draft may hold what is not of its type.
    ir.0["states"][3]["draft"] = true.into();
    let mut app = ir.start();
    assert_eq!((0..2000).position(|_| app.codes("wrap", 0) == LIMIT), Some(1024));
}

#[test]
fn work_beyond_the_budget_is_refused() {
    let text = lit("x".repeat(80_000));
    let search = each("some", lit(vec![0; 3000]), "i", op(text.clone(), "neq", text));
    assert_eq!(
        Ir::new().action("it", json!({"preconditions": [search]})).start().codes("it", 0),
        LIMIT
    );
}

#[test]
fn a_flood_of_violations_is_cut_short() {
    let mut app = Ir::new().does("it", []).start().holding("rows", json!(vec![json!({}); 5000]));
    assert_eq!(app.codes("it", 0).len(), 1000);
}
