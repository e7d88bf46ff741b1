//! The values that a pure step cannot work out for itself.

use smol_str::{SmolStr, format_smolstr};

/// Supplies the time and fresh ids. Taking one such value is called a *draw*.
pub trait Draws {
    /// What `now()` gives.
    fn now(&mut self) -> SmolStr;
    /// What `uuid()` gives, and the id of an effect.
    fn uuid(&mut self) -> SmolStr;
    /// Names the transaction of an action whose guards have passed.
    fn transaction_id(&mut self) -> SmolStr;
}

/// Draws that can be repeated: the time stands still, and ids count up from `id-1` and `tx_1`. A
/// clone gives the same draws as its original.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CountedDraws {
    now: SmolStr,
    ids: u64,
    transactions: u64,
}

impl CountedDraws {
    /// `now` should be spelled like `2026-01-01T00:00:00.000Z`.
    pub fn at(now: impl Into<SmolStr>) -> Self {
        Self { now: now.into(), ids: 0, transactions: 0 }
    }
}

impl Draws for CountedDraws {
    fn now(&mut self) -> SmolStr {
        self.now.clone()
    }

    fn uuid(&mut self) -> SmolStr {
        self.ids += 1;
        format_smolstr!("id-{}", self.ids)
    }

    fn transaction_id(&mut self) -> SmolStr {
        self.transactions += 1;
        format_smolstr!("tx_{}", self.transactions)
    }
}

/// Stands in where no draw is made, or where every result that drew is discarded.
pub(crate) struct NoDraws;

impl Draws for NoDraws {
    fn now(&mut self) -> SmolStr {
        SmolStr::default()
    }

    fn uuid(&mut self) -> SmolStr {
        SmolStr::default()
    }

    fn transaction_id(&mut self) -> SmolStr {
        SmolStr::default()
    }
}
