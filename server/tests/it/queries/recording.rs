use serde_json::{Value, json};

use super::{book, check, library, on, reprint, shelf, world};
use crate::feed::merged;

#[test]
fn any_queries_with_any_of_their_cursors_give_a_scenario_that_passes() {
    let folder = library();
    let mut names = String::new();
    for seed in 0..6 {
        let (mut rng, mut client) = (fastrand::Rng::with_seed(seed), folder.serve());
        client.call("authority/start", merged(world(), json!({"pageLimit": 2})));
        let mut cursors = vec![json!("$prev"), json!("nonsense")];
        for _ in 0..80 {
            let caller = rng.choice(["eve", "eve", "eve", "wes"]).unwrap();
            let cursor = if rng.bool() { rng.choice(&cursors).cloned() } else { None };
            let live = json!({"subscriptionId": format!("live_{}", rng.u8(1..4))});
            let (method, params) = match rng.u8(..12) {
                0..3 => ("query", shelf(caller, json!({"cursor": cursor, "pageSize": 1}))),
                3 => ("query", json!({"queryId": "totals", "credential": "lib"})),
                4..6 => ("openLiveQuery", shelf(caller, json!({"cursor": cursor}))),
                6..8 => ("readLiveQuery", live),
                8..10 => ("invoke", reprint(rng.choice(["a", "b", "c"]).unwrap(), rng.u32(..40))),
                10 => ("inspectLiveQueries", json!({})),
                _ if rng.bool() => ("closeLiveQuery", live),
                _ => ("restart", json!({})),
            };
            let params = merged(params, json!({"authorityId": "authority_1"}));
            let answer = client.ask(&format!("authority/{method}"), params)["result"].take();
            let messages = answer["messages"].as_array().into_iter().flatten();
            let given = messages.map(|it| &it["cursor"]).chain([&answer["page"]["nextCursor"]]);
            cursors.extend(given.filter(|it| it.is_string()).cloned());
        }
        let scenario = on(&mut client, "record", json!({}));
        let text = scenario.to_string();
        assert!(
            !cursors[2..].iter().any(|cursor| text.contains(cursor.as_str().unwrap())),
            "{text}"
        );
        names += &text;
        check(&folder, &scenario, &[]);
    }
    for name in [r#""$prev""#, r#""cursor":"$1"#, r#""kind":"reset""#] {
        assert!(names.contains(name), "no recording has {name}");
    }
}

#[test]
fn a_recording_expects_results_whole_rows_and_hidden_tables() {
    let folder = library();
    let mut client = folder.serve();
    client.call("authority/start", merged(world(), json!({"dataset": {"book": [book("a", 1)]}})));
    on(&mut client, "invoke", reprint("a", 2));
    on(&mut client, "query", shelf("eve", json!({})));
    let mut scenario = on(&mut client, "record", json!({}));
    assert_eq!(scenario["steps"][0]["expect"]["value"], json!([book("a", 1)]));
    assert_eq!(scenario["expectedState"], json!({"book": [book("a", 2)]}));
    check(&folder, &scenario, &[]);

    scenario["dataset"]["book"][0]["secret"] = Value::Null;
    scenario["steps"].as_array_mut().unwrap().remove(0);
    scenario["dataset"]["book"][0]["pages"] = 2.into();
    check(
        &folder,
        &scenario,
        &["it step 0: query shelf: `items` differs at /0/secret", "it: `book` differs"],
    );
}
