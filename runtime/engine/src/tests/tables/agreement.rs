//! Indexes, pages and live results must agree with a scan, and other tenants must make no
//! difference.

use fastrand::Rng;

use super::oracle::scan;
use super::random::{QUERIES, Random, as_system};
use super::*;
use crate::{LiveQueries, Position, Step};

fn seeds(count: u64) -> impl Iterator<Item = (u64, Random)> {
    let count = std::env::var("AXIOM_SEEDS").map_or(count, |it| it.parse().unwrap());
    (0..count).map(|seed| (seed, Random(Rng::with_seed(seed))))
}

/// The first items of a scan, as many as the query gives at once.
fn first_of_scan(app: &mut App, query: &BoundQuery) -> QueryAnswer {
    let (mut answer, cap) = (scan(app, query), query.first_page().size);
    if let QueryAnswer::Rows { items, has_more, .. } = &mut answer {
        *has_more = items.len() > cap;
        items.truncate(cap);
    }
    answer
}

/// All pages, joined. `between` runs after each but the last.
fn all_pages(
    app: &mut App,
    query: &BoundQuery,
    size: usize,
    mut between: impl FnMut(&mut App),
) -> QueryAnswer {
    let (mut all, mut page) = (Vec::new(), Page { size, ..Page::default() });
    loop {
        let answer = query.clone().read(app.state.tables(), page).unwrap().finish().unwrap();
        let QueryAnswer::Rows { items, has_more, next } = answer else { return answer };
        all.extend(items);
        if !has_more {
            return QueryAnswer::Rows { items: all, has_more, next };
        }
        let after = next.map(|next| Position::from_bytes(&next.to_bytes()).unwrap());
        page = Page { size, after, offset: all.len() as u64 };
        between(app);
    }
}

#[test]
fn the_pages_of_an_indexed_query_are_the_rows_of_a_scan() {
    let mut items_seen = 0;
    for (seed, mut random) in seeds(150) {
        let mut app = random.shop(false).start();
        for round in 0..4 {
            random.change(&mut app, if round == 0 { 60 } else { 10 });
            for id in QUERIES {
                app = app.signed_in(random.principal());
                let query = app.bound(id, &random.arguments()).unwrap();
                let answer = all_pages(&mut app, &query, random.0.usize(1..6), |_| {});
                assert_eq!(answer, scan(&mut app, &query), "seed {seed}, {id}");
                items_seen += json_of(&answer).as_array().unwrap().len();
            }
        }
    }
    assert!(items_seen > 3000, "the queries find too little: {items_seen}");
}

#[test]
fn writes_between_pages_neither_repeat_nor_skip_a_row_that_they_leave_alone() {
    let mut kept_rows = 0;
    for (seed, mut random) in seeds(100) {
        let mut ir = random.shop(false);
        for query in ir.0["queries"].as_array_mut().unwrap() {
            // A joined row can move a row that is not written, and an offset is no position.
            query["relationships"] = json!([]);
            (query["projection"], query["aggregate"]) = (Json::Null, Json::Null);
            query["pagination"]["strategy"] = "cursor".into();
        }
        let mut app = ir.start();
        random.change(&mut app, 80);
        for id in QUERIES {
            app = app.signed_in(random.principal());
            let query = app.bound(id, &random.arguments()).unwrap();
            let (mut before, mut written) = (items_of(scan(&mut app, &query)), Vec::new());
            let mut joined = items_of(all_pages(&mut app, &query, 2, |app| {
                let (action, argument) = random.write();
                written.push(Value::from(&argument["id"]));
                as_system(app, &action, argument);
            }));
            for rows in [&mut before, &mut joined] {
                rows.retain(|row| !written.contains(row.field("id")));
            }
            assert_eq!(joined, before, "seed {seed}, {id}");
            kept_rows += before.len();
        }
    }
    assert!(kept_rows > 500, "the queries find too little: {kept_rows}");
}

#[test]
fn a_live_result_is_that_of_a_fresh_scan() {
    let mut changes_told = 0;
    for (seed, mut random) in seeds(60) {
        let (mut app, mut live) = (random.shop(false).start(), LiveQueries::default());
        let mut watches = Vec::new();
        random.change(&mut app, 40);
        for revision in 0..40 {
            while watches.len() < 6 {
                app = app.signed_in(random.principal());
                let query = app.bound(random.pick(&QUERIES), &random.arguments()).unwrap();
                watches.push((live.watch(query.clone()), query));
            }
            let writes = random.0.usize(1..3);
            random.change(&mut app, writes);
            live.advance_to(app.state.tables(), revision);
            // At times the next change comes while runs are under way.
            if random.0.u8(..3) == 0 {
                live.work();
                continue;
            }
            while live.has_work() {
                changes_told += live.work().len();
            }
            for (id, query) in &watches {
                assert!(live.is_current(*id));
                let answer = live.result(*id).unwrap().answer.as_deref().unwrap();
                assert_eq!(*answer, first_of_scan(&mut app, query), "seed {seed}, at {revision}");
            }
            if random.0.u8(..4) == 0 {
                live.unwatch(watches.swap_remove(random.0.usize(..6)).0);
            }
        }
    }
    assert!(changes_told > 1000, "the results change too seldom: {changes_told}");
}

/// Two stores have the same rows of the tenant `a`. Only the second has rows of others, which keep
/// changing, and which link to those of `a` as those of `a` link to them.
#[test]
fn the_rows_of_other_tenants_change_nothing_that_a_caller_gets() {
    let (mut applied, mut failed) = (0, 0);
    for (seed, mut random) in seeds(80) {
        let app = random.shop(true).start().signed_in(ann());
        let mut worlds = [app.clone(), app].map(|app| (app, LiveQueries::default()));
        let arguments = random.arguments();
        let watches = worlds
            .each_mut()
            .map(|(app, live)| QUERIES.map(|id| live.watch(app.bound(id, &arguments).unwrap())));
        for revision in 0..60 {
            let (action, mut row) = random.write();
            // A taken identity or unique value is the one thing that can be learnt, so the others
            // have the odd numbers and no codes.
            let is_of_other = row["id"].as_str().unwrap().ends_with(['1', '3', '5', '7', '9']);
            if is_of_other && random.0.u8(..4) > 0 {
                row["org"] = "b".into();
                row.as_object_mut().unwrap().remove("code");
                as_system(&mut worlds[1].0, &action, row);
            } else if !(is_of_other && action.starts_with("add") && row["org"] == "a") {
                let [one, other] = worlds.each_mut().map(|(app, _)| {
                    match app.step(&action, row.clone(), crate::Detail::States) {
                        Step::Applied(applied) => Ok((applied.changes, applied.value)),
                        other => Err(format!("{other:?}")),
                    }
                });
                assert_eq!(one, other, "seed {seed}: {action} {row}");
                *if one.is_ok() { &mut applied } else { &mut failed } += 1;
            }

            let [one, other] = [0, 1].map(|world| {
                let (app, live) = &mut worlds[world];
                live.advance_to(app.state.tables(), revision);
                while live.has_work() {
                    live.work();
                }
                let told = watches[world].map(|id| format!("{:?}", live.result(id).unwrap()));
                (told, QUERIES.map(|id| app.ask(id, arguments.clone())))
            });
            assert_eq!(one, other, "seed {seed}, at {revision}");
        }
    }
    assert!(applied > 300 && failed > 300, "{applied} applied and {failed} failed");
}
