//! Timed triggers across restarts, failures of the store and instances.

use axiom_runtime::adapter::{Clock, MemoryPersistence};

use super::*;

fn every(ms: u32) -> Ir {
    Ir::new().trigger("tick", "record", json!({"kind": "interval", "everyMs": ms}))
}

/// Time passes while no authority runs.
fn restart_after(host: &mut Host, ms: f64) {
    host.stop().get();
    host.outside.clock.move_to(host.outside.clock.elapsed_ms() + ms);
    host.crash();
}

#[test]
fn restarts_neither_starve_an_interval_nor_hurry_it() {
    let mut host = every(1000).start();
    for _ in 0..10 {
        host.advance(350.0);
        host.crash();
    }
    assert_eq!(host.log().len(), 3);
    host.advance(499.0);
    assert_eq!(host.log().len(), 3);
    host.advance(1.0);
    assert_eq!(host.log().len(), 4);
}

#[test]
fn missed_ticks_fire_once_at_the_start() {
    let mut host = every(1000).start();
    restart_after(&mut host, 5900.0);
    assert_eq!(host.log().len(), 1);
    host.crash();
    host.advance(999.0);
    assert_eq!(host.log().len(), 1);
    host.advance(1.0);
    assert_eq!(host.log().len(), 2);
}

#[test]
fn a_delay_goes_on_across_a_restart_and_begins_anew_once_it_has_fired() {
    let mut host =
        Ir::new().trigger("later", "record", json!({"kind": "delay", "afterMs": 1000})).start();
    host.advance(600.0);
    host.crash();
    host.advance(400.0);
    assert_eq!(host.log().len(), 1);
    restart_after(&mut host, 5000.0);
    assert_eq!(host.log().len(), 1);
    restart_after(&mut host, 1000.0);
    assert_eq!(host.log().len(), 2);
}

#[test]
fn a_shorter_period_applies_at_once() {
    let mut host = every(86_400_000).start();
    host.advance(400.0);
    let mut host =
        Host::new(every(1000).admit().unwrap(), host.outside.clone(), Settings::default())
            .started();
    host.advance(600.0);
    assert_eq!(host.log().len(), 1);
}

#[test]
fn a_tick_that_meets_a_failing_store_fires_once_when_it_is_back() {
    for mode in [Mode::Fail, Mode::FailAfter] {
        let mut host = every(86_400_000).start();
        host.port.set(Call::Commit, mode);
        host.advance(86_405_000.0);
        host.release(Call::Commit);
        host.advance(5000.0);
        assert_eq!(host.log().len(), 1, "{mode:?}");
    }
}

#[test]
fn a_fleet_that_is_replaced_between_ticks_fires_each_once() {
    let store = Outside::new(MemoryPersistence::shared());
    let first = Host::new(every(60_000).admit().unwrap(), store, Settings::default()).started();
    let mut hosts = [first.twin().started(), first];
    for step in 1..=30 {
        hosts[0].outside.clock.move_to(f64::from(step) * 10_000.0);
        for host in &mut hosts {
            host.timers.fire_due();
            host.authority.settle();
        }
        hosts[step as usize % 2].crash();
        assert_eq!(hosts[0].log().len(), step as usize / 6);
    }
}
