pub mod contract;
mod postgres;
mod sqlite;

use std::collections::HashMap;
use std::sync::Arc;

use axiom_runtime::adapter::MemoryPersistence;
use parking_lot::Mutex;

#[test]
fn memory_keeps_the_contract() {
    let stores = Mutex::new(HashMap::<String, Arc<MemoryPersistence>>::new());
    contract::check(&|name| stores.lock().entry(name.into()).or_default().clone());
}
