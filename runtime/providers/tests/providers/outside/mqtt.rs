use std::io::Write;
use std::process::{Command, Stdio};

use axiom_runtime::authority::SubscriptionState;
use axiom_test_services::{Certificate, Mosquitto};

use super::rig::{Plan, application, json, numbers, with_arguments};

fn plan(broker: &Mosquitto) -> Plan {
    Plan::new("mqtt", format!("mqtt://127.0.0.1:{}", broker.port()))
}

/// Returns once the broker has it.
fn publish_with(broker: &Mosquitto, options: &[&str], input: &[u8]) {
    let mut command = Command::new("mosquitto_pub");
    command.args(["-h", "127.0.0.1", "-p", &broker.port().to_string(), "-q", "1"]).args(options);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    assert!(child.wait().unwrap().success());
}

fn publish(broker: &Mosquitto, topic: &str, texts: &[impl ToString]) {
    let lines: String = texts.iter().map(|text| format!("{}\n", json!(text.to_string()))).collect();
    publish_with(broker, &["-t", topic, "-l"], lines.as_bytes());
}

#[test]
#[ignore = "needs Mosquitto"]
fn what_was_not_committed_comes_again_after_a_crash() {
    let broker = Mosquitto::start();
    let plan = plan(&broker);
    let mut rig = plan.start();
    plan.store.stall();
    publish(&broker, "news", &numbers(0..50));
    rig.until(|rig| rig.feed().received >= 4);
    // The broker answers this publisher after it has read whatever the source sent on receiving
    // those.
    publish(&broker, "news", &numbers(50..60));
    rig.authority.settle();
    assert_eq!(rig.feed().received, 4, "the rest waits at the broker");
    drop(rig);
    plan.store.stalled.lock().take();
    publish(&broker, "news", &numbers(60..70));
    assert_eq!(plan.start().applied(70), numbers(0..70));
}

#[test]
#[ignore = "needs Mosquitto"]
fn what_was_committed_does_not_come_again_after_a_stop() {
    let broker = Mosquitto::start();
    publish_with(&broker, &["-t", "news", "-r", "-s"], br#""0""#);
    let plan = plan(&broker).env("clientId", "unit-7");
    let mut rig = plan.start();
    publish(&broker, "news", &numbers(1..20));
    rig.applied(20);
    rig.authority.stop(|| ());
    // The name of the session must never change.
    rig.until(|_| broker.log().contains("Client unit-7-8628efed65fa disconnected."));
    drop(rig);
    publish(&broker, "news", &["20"]);
    assert_eq!(plan.start().applied(1), numbers(0..21));
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_stop_in_the_middle_of_a_backlog_repeats_nothing() {
    let broker = Mosquitto::start();
    let plan = plan(&broker);
    plan.start().stop();
    publish(&broker, "news", &numbers(0..2000));
    for _ in 0..3 {
        let mut rig = plan.start();
        rig.applied(50);
        rig.stop();
    }
    let mut rig = plan.start();
    rig.until(|rig| rig.heard().last().is_some_and(|last| last == "1999"));
    assert_eq!(rig.heard(), numbers(0..2000));
}

#[test]
#[ignore = "needs Mosquitto"]
fn it_subscribes_again_at_a_broker_that_forgot_it() {
    let mut broker = Mosquitto::start_with("persistence false");
    let mut rig = plan(&broker).start();
    broker.stop();
    rig.until(|rig| rig.feed().attempts > 2);
    broker.restart();
    rig.until(|rig| rig.feed().state == SubscriptionState::Active);
    publish(&broker, "news", &["back"]);
    assert_eq!((rig.applied(1), rig.feed().sessions_lost), (vec!["back".into()], 1));
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_session_that_was_lost_while_no_process_ran_is_counted() {
    let mut broker = Mosquitto::start_with("persistence false");
    let plan = plan(&broker);
    let lost_at_start = |broker: &Mosquitto| {
        let mut rig = plan.start();
        publish(broker, "news", &["after the greeting"]);
        rig.applied(1);
        let lost = rig.feed().sessions_lost;
        rig.stop();
        lost
    };
    assert_eq!([lost_at_start(&broker), lost_at_start(&broker)], [0, 0]);
    broker.restart();
    assert_eq!(lost_at_start(&broker), 1);
}

/// Mosquitto 2.0 cannot be made to cap a session, so these bytes stand for a hosted broker that
/// does.
#[test]
fn a_session_that_the_broker_shortens_is_counted() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut rig = Plan::new("mqtt", format!("mqtt://{}", listener.local_addr().unwrap())).launch();
    rig.authority.settle();
    let (mut socket, _) = listener.accept().unwrap();
    let (connack_with_expiry_of_60_s, suback) =
        ([0x20, 8, 0, 0, 5, 0x11, 0, 0, 0, 60], [0x90, 4, 0, 1, 0, 1]);
    socket.write_all(&[&connack_with_expiry_of_60_s[..], &suback].concat()).unwrap();
    rig.until(|rig| rig.feed().sessions_shortened == 1);
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_backlog_survives_a_restart_of_the_broker() {
    let mut broker = Mosquitto::start();
    let plan = plan(&broker);
    drop(plan.start());
    publish(&broker, "news", &numbers(0..300));
    broker.restart();
    assert_eq!(plan.start().applied(300), numbers(0..300));
}

#[test]
#[ignore = "needs Mosquitto"]
fn no_message_wedges_the_feed() {
    let broker = Mosquitto::start();
    let mut rig = plan(&broker).start();
    let text_of = |bytes: usize| json!("x".repeat(bytes - 2)).to_string().into_bytes();
    let bad = [
        b"{oops".to_vec(),
        vec![0xff, 0],
        b"17".to_vec(),
        vec![b'['; 100_000],
        text_of((1 << 20) + 1),
        text_of(9 << 20),
    ];
    for message in bad.iter().chain([&text_of(1 << 20)]) {
        publish_with(&broker, &["-t", "news", "-s"], message);
    }
    publish_with(&broker, &["-t", "news", "-n"], b"");
    let properties = ["-D", "publish", "user-property", "a", "b", "-V", "5"];
    publish_with(
        &broker,
        &[&["-t", "news", "-s"], &properties[..]].concat(),
        "\u{feff}\"é\"\r\n".as_bytes(),
    );
    // A message without acknowledgement would overtake the others.
    rig.applied(2);
    publish_with(&broker, &["-t", "news", "-s", "-q", "0"], br#""end""#);
    assert_eq!(rig.applied(3).iter().map(String::len).collect::<Vec<_>>(), [(1 << 20) - 2, 2, 3]);
    assert_eq!((rig.feed().attempts, rig.feed().rejected), (1, 7));
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_group_divides_the_messages() {
    let broker = Mosquitto::start();
    let mut rigs = ["a", "b"]
        .map(|name| plan(&broker).set("sharedGroup", "fleet").env("clientId", name).start());
    publish(&broker, "news", &numbers(0..40));
    let [one, other] = &mut rigs;
    one.until(|one| {
        other.authority.settle();
        one.feed().applied + other.feed().applied >= 40
    });
    let shares = rigs.map(|mut rig| rig.heard());
    assert!(shares.iter().all(|share| !share.is_empty()));
    let mut all = shares.concat();
    all.sort_by_key(|text| text.parse::<u8>().unwrap());
    assert_eq!(all, numbers(0..40));
}

#[test]
#[ignore = "needs Mosquitto"]
fn only_the_topic_of_the_present_arguments_is_heard() {
    let broker = Mosquitto::start();
    let plan = plan(&broker).set("topics", json!({"news": "sites/{site}/+"}));
    drop(plan.clone().running(with_arguments(&[("site", json!("old"))])).start());
    let mut rig = plan.running(with_arguments(&[("site", json!("東 1"))])).start();
    publish(&broker, "sites/old/a", &["no"]);
    publish(&broker, "sites/東 1/a", &["yes"]);
    assert_eq!(rig.applied(1), ["yes"]);
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_lossy_subscription_keeps_the_latest() {
    let (broker, mut ir) = (Mosquitto::start(), application());
    ir["subscriptions"][0]["delivery"] =
        json!({"maxQueued": 1, "backpressure": "drop-oldest", "onFailure": "pause"});
    let plan = plan(&broker).running(ir);
    let mut rig = plan.start();
    plan.store.stall();
    publish(&broker, "news", &numbers(0..30));
    rig.until(|rig| rig.feed().dropped == 28);
    plan.store.resume();
    assert_eq!(rig.applied(2), ["0", "29"]);
}

#[test]
#[ignore = "needs Mosquitto"]
fn it_logs_in_over_tls() {
    let (certificate, stranger) =
        (Certificate::new("IP:127.0.0.1"), Certificate::new("IP:127.0.0.1"));
    let (authority, passwords) =
        (certificate.authority(), certificate.key().with_file_name("passwords"));
    let made = Command::new("mosquitto_passwd")
        .args(["-c", "-b"])
        .arg(&passwords)
        .args(["gateway", "s3cret"])
        .status();
    assert!(made.unwrap().success());
    let (chain, key) = (certificate.chain(), certificate.key());
    let files = [("certfile", &chain), ("keyfile", &key), ("password_file", &passwords)];
    let broker = Mosquitto::start_with(
        &files.map(|(name, path)| format!("{name} {}\n", path.display())).concat(),
    );
    let plan = Plan::new("mqtt", format!("mqtts://127.0.0.1:{}", broker.port()));
    let plan = plan
        .env("username", "gateway")
        .env("password", "s3cret")
        .env("caFile", authority.display());
    assert!(
        plan.clone()
            .env("caFile", stranger.authority().display())
            .failure()
            .contains("is not trusted")
    );
    assert_eq!(
        plan.clone().env("password", "wrong").failure(),
        "the broker refused the connection: NotAuthorized"
    );
    let mut rig = plan.start();
    publish_with(
        &broker,
        &["-t", "news", "-s", "--cafile", authority.to_str().unwrap()],
        br#""private""#,
    );
    assert_eq!(rig.applied(1), ["private"]);
}
