//! Stores behind PgBouncer in transaction mode.

use axiom_test_services::PgBouncer;

use super::*;

/// All that one client could leave in a session for the next. The settings of PL/pgSQL appear once
/// it has run.
const SESSION: &str = "SELECT name, setting FROM pg_settings WHERE name NOT LIKE 'plpgsql.%'
    UNION ALL SELECT 'prepared', statement FROM pg_prepared_statements
    UNION ALL SELECT 'lock', objid::text FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
    UNION ALL SELECT 'session', pg_backend_pid()::text";

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn two_applications_keep_the_contract_on_two_sessions() {
    let database = Postgres::start();
    let pooler = PgBouncer::start(&database, 2);
    thread::scope(|scope| {
        for prefix in ["shop_", "blog_"] {
            scope.spawn(|| check_contract(&database, &pooler.url(), prefix));
        }
    });
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn nothing_passes_between_the_clients_of_one_session() {
    let database = Postgres::start();
    database.sql("ALTER ROLE axiom SET synchronous_commit = off");
    let pooler = PgBouncer::start(&database, 1);
    let open =
        |schema| open_with(&pooler.url(), json!({"schema": schema, "timeoutMs": 120_000})).unwrap();
    pooler.sql(
        "SET search_path = blog; CREATE TEMPORARY TABLE rows (); CREATE TEMPORARY TABLE log ()",
    );
    let untouched = pooler.sql(SESSION);
    let assert_untouched = || assert_eq!(pooler.sql(SESSION), untouched);

    let (shop, rival, blog) = (&*open("shop"), &*open("shop"), &*open("blog"));
    assert_untouched();
    let first = apply(shop, commit(EMPTY, vec![row("a", 0, "shop")], vec![]));
    apply(blog, commit(EMPTY, vec![row("a", 0, "blog")], vec![]));
    assert_untouched();
    assert_eq!(
        wait(|done| rival.commit(commit(EMPTY, vec![], vec![]), done)),
        Ok(CommitOutcome::Conflict)
    );
    wait(|done| rival.changes_since(EMPTY, done)).unwrap();
    let second = apply(rival, commit(first, vec![row("a", 1, "rival")], vec![]));
    assert_untouched();
    assert_eq!(contents(shop).0, second);
    assert_eq!(wait(|done| shop.changes_after_revision(0, done)).unwrap().unwrap().len(), 2);
    assert_eq!(read(&pooler.url(), json!({"schema": "blog"})).unwrap().version, first);
    assert_untouched();
    let values = |schema| {
        database.sql(&format!("SELECT string_agg(value, ' ' ORDER BY id) FROM {schema}.rows"))
    };
    assert_eq!([values("shop"), values("blog")], [r#""shop" "rival""#, r#""blog""#]);
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn a_connection_that_the_pooler_moves_to_a_standby_reads_nothing() {
    let primary = Postgres::start();
    let pooler = PgBouncer::start(&primary, 1);
    let stores = [(); 3].map(|()| open_with(&pooler.url(), json!({})).unwrap());
    let standby = primary.lagging_standby();
    write(&*open(&primary, "axiom"), EMPTY);
    pooler.switch_to(&standby);
    for failure in [
        wait(|done| stores[0].commit(commit(EMPTY, vec![], vec![]), done)).err(),
        wait(|done| stores[1].changes_since(EMPTY, done)).err(),
        wait(|done| stores[2].load(done)).err(),
    ] {
        assert!(failure.unwrap().message.contains("is a standby"));
    }
}
