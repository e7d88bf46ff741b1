mod adapters;
mod faults;
mod invariants;
mod protocol;
mod simulation;
mod stores;
mod support;
mod testbed;
