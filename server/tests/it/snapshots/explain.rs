//! `axiom explain`.

use expect_test::expect;

use super::{check, folder};

#[test]
fn a_page_is_found_by_any_spelling_of_its_code() {
    check(
        &folder(&[]),
        &["explain policies-without-graph"],
        expect![[r#"
        $ axiom explain policies-without-graph
        A policies file has no graph beside it.

        `NAME.policies.json` applies only to `NAME.axiom.json` in the same folder. A graph that is renamed or moved without it
        runs with no policies, and nothing else would say so. `axiom check` looks for such files in each folder that it
        searches, and beside a named graph that has no policies.

        To mend it: Rename or move the file as the graph was, or delete it. If the file belongs to another tool, pass
        `--allow POLICIES_WITHOUT_GRAPH`.

        Wrong:

        ```text
        app.policies.json
        shop.axiom.json
        ```

        Right:

        ```text
        shop.axiom.json
        shop.policies.json
        ```
        [exit 0]
    "#]],
    );
}

#[test]
fn an_unknown_code() {
    check(
        &folder(&[]),
        &["explain INVALID_JSNO", "explain zzz"],
        expect![[r#"
        $ axiom explain INVALID_JSNO
        ! error: unknown code `INVALID_JSNO`; did you mean `INVALID_JSON`?
        [exit 2]
        $ axiom explain zzz
        ! error: unknown code `zzz`; `axiom explain` lists them all
        [exit 2]
    "#]],
    );
}
