use axiom_runtime::KeyOrder;
use axiom_runtime::adapter::{MemoryPersistence, SystemClock};
use axiom_schema::protocol::InvokeRequest;
use serde_json::json;

use super::*;

async fn counter() -> (Arc<Driver>, Starts) {
    let one_more = json!({"kind": "binary", "operator": "add",
        "left": {"kind": "ref", "targetId": "count"}, "right": {"kind": "literal", "value": 1}});
    let set =
        json!({"kind": "set", "target": {"kind": "state", "stateId": "count"}, "value": one_more});
    let ir = json!({"contract": "axiom.server.v5", "entities": [], "observableStateIds": ["count"],
        "states": [{"id": "count", "valueType": {"kind": "primitive", "primitive": "number"}}],
        "actions": {"add": {"id": "add", "operations": [set]}}});
    let program = Arc::new(Program::admit(&ir.to_string(), KeyOrder::Written).unwrap());
    let timers = Timers::new(Arc::new(SystemClock::default()));
    let adapters = Adapters::new(Arc::new(MemoryPersistence::default()), timers);
    let (driver, mut starts) = Driver::start(program, adapters, Settings::default(), None).unwrap();
    starts.recv().await.unwrap().unwrap();
    (driver, starts)
}

async fn add(driver: &Driver, run_on: RunOn) {
    let request = InvokeRequest { action_id: "add".into(), ..InvokeRequest::default() };
    let result = driver
        .ask_at(run_on, |authority, reply| authority.invoke(request, Default::default(), reply));
    assert!(result.await.unwrap().ok);
}

async fn count(driver: &Driver) -> serde_json::Value {
    json!(driver.ask(|authority, reply| reply(authority.state("count"))).await)
}

fn is_on_authority_thread() -> bool {
    thread::current().name() == Some("authority")
}

/// Asks until the job finds the authority idle.
async fn in_place(driver: &Driver, job: fn()) -> Option<()> {
    let attempt = move |_: &mut Authority, reply: ResultCallback<_>| {
        reply((!is_on_authority_thread()).then(job))
    };
    loop {
        if let Some(done) = driver.ask_at(RunOn::CallerIfIdle, attempt).await? {
            return Some(done);
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_panic_on_either_thread_it_goes_on_from_what_is_stored() {
    let (driver, mut starts) = counter().await;
    add(&driver, RunOn::AuthorityThread).await;
    assert!(driver.ask::<()>(|_, _| panic!("on purpose")).await.is_none());
    starts.recv().await.unwrap().unwrap();

    add(&driver, RunOn::CallerIfIdle).await;
    assert!(in_place(&driver, || panic!("on purpose")).await.is_none());
    starts.recv().await.unwrap().unwrap();
    assert!(driver.is_serving());
    assert_eq!(count(&driver).await, 2);
    driver.stop().await;
    assert!(starts.recv().await.is_none(), "the thread has ended");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn other_tasks_go_on_while_a_caller_runs_the_authority() {
    let wait_for_a_task = || {
        let (sender, ran) = std::sync::mpsc::channel();
        tokio::spawn(async move { sender.send(()) });
        ran.recv_timeout(Duration::from_secs(60)).unwrap();
    };
    let (driver, _starts) = counter().await;
    assert!(
        tokio::spawn(async move { in_place(&driver, wait_for_a_task).await })
            .await
            .unwrap()
            .is_some()
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn callers_in_both_places_lose_no_turn() {
    let (driver, _starts) = counter().await;
    let caller = |run_on| {
        let driver = Arc::clone(&driver);
        tokio::spawn(async move {
            for _ in 0..500 {
                add(&driver, run_on).await;
            }
        })
    };
    for caller in [RunOn::CallerIfIdle, RunOn::CallerIfIdle, RunOn::AuthorityThread].map(caller) {
        caller.await.unwrap();
    }
    assert_eq!(count(&driver).await, 1500);
}
