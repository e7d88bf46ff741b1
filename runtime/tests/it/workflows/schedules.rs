//! Triggers with a cron expression.

use axiom_runtime::adapter::MemoryPersistence;

use crate::simulation::*;

const HOUR: f64 = 3_600_000.0;
const DAY: f64 = 24.0 * HOUR;

/// It adds the time of each firing to `log`.
fn scheduled(cron: &str) -> Ir {
    let now = json!({"kind": "call", "function": "now", "arguments": []});
    let when = json!({"kind": "schedule", "cron": cron, "timeZone": "Europe/Oslo"});
    Ir::new().action("stamp", [push("log", now)]).trigger("nightly", "stamp", when)
}

fn on_exact_clock(ir: &Ir) -> Host {
    ir.start_with(|settings| settings.clock_check_ms = None)
}

#[test]
fn it_fires_once_a_day_through_both_changes_of_the_clocks() {
    let mut host = on_exact_clock(&scheduled("30 2 * * *"));
    host.advance(365.0 * DAY);
    let log = host.log();
    let on = |day: &str| log.iter().filter(|time| time.starts_with(day)).collect::<Vec<_>>();
    assert_eq!(log.len(), 365);
    assert_eq!(on("2026-03-29"), ["2026-03-29T01:00:00.000Z"]);
    assert_eq!(on("2026-10-25"), ["2026-10-25T00:30:00.000Z"]);
}

#[test]
fn it_fires_once_after_an_outage_and_not_for_a_restart() {
    let mut host = on_exact_clock(&scheduled("0 9 * * *"));
    host.stop();
    host.advance(3.0 * DAY);
    host.crash();
    host.crash();
    assert_eq!(host.log(), ["2026-01-04T00:00:00.000Z"]);
    host.advance(9.0 * HOUR);
    assert_eq!(host.log()[1..], ["2026-01-04T08:00:00.000Z"]);
}

#[test]
fn an_edited_schedule_has_missed_nothing() {
    let mut host = on_exact_clock(&scheduled("0 9 1 6 *"));
    host.advance(3.0 * DAY);
    host.deploy(&scheduled("0 9 * * *"));
    host.advance(9.0 * HOUR);
    assert_eq!(host.log(), ["2026-01-04T08:00:00.000Z"]);
}

#[test]
fn a_schedule_that_is_added_again_has_missed_nothing() {
    let mut host = on_exact_clock(&scheduled("0 9 * * *"));
    host.deploy(&Ir::new());
    host.advance(3.0 * DAY);
    host.deploy(&scheduled("0 9 * * *"));
    host.advance(9.0 * HOUR);
    assert_eq!(host.log(), ["2026-01-04T08:00:00.000Z"]);
}

#[test]
fn it_fires_once_across_a_fleet_also_if_its_action_waits() {
    let when = json!({"kind": "schedule", "cron": "* * * * *"});
    let program = Ir::new().trigger("often", "ask", when).admit().unwrap();
    let outside = Outside::new(MemoryPersistence::shared());
    let one = Host::new(program, outside.clone(), Settings::default()).started();
    let mut fleet = [one.twin().started(), one];
    for second in 1..=200 {
        outside.clock.move_to(f64::from(second) * 1000.0);
        for host in &mut fleet {
            host.port.set(Call::Query, Mode::Hold);
            host.advance(0.0);
            if second % 5 == 4 {
                host.release(Call::Query);
            }
        }
    }
    let queries: usize = fleet.iter().map(|host| host.port.count(Call::Query)).sum();
    assert_eq!((outside.texts("log").len(), queries), (3, 3));
}
