//! Shares the authority's time between turns and the work that is done in slices: scans, and
//! keeping live queries up.

use super::{Authority, live};

/// While turns keep coming, a slice follows this many of them. A slice takes far longer than a
/// turn, so one after each turn would slow every caller down.
const TURNS_PER_SLICE: u32 = 8;

#[derive(Default)]
pub(super) struct Slices {
    turns_since_last: u32,
    was_last_a_scan: bool,
}

/// Does one slice if one is due, and says whether it did.
pub(super) fn take_slice(authority: &mut Authority, has_taken_turn: bool) -> bool {
    let (has_scan, has_live_work) = (authority.scans.len() > 0, authority.live.has_work());
    if !has_scan && !has_live_work {
        return false;
    }
    let slices = &mut authority.slices;
    slices.turns_since_last += 1;
    if has_taken_turn && slices.turns_since_last < TURNS_PER_SLICE {
        return false;
    }
    let is_scan = has_scan && !(has_live_work && slices.was_last_a_scan);
    *slices = Slices { turns_since_last: 0, was_last_a_scan: is_scan };
    if is_scan {
        authority.scans.advance(&authority.core);
    } else {
        live::work(authority);
    }
    true
}
