use std::cell::Cell;

thread_local!(static ANALYSES: Cell<usize> = const { Cell::new(0) });

pub(super) fn count_analysis() {
    ANALYSES.set(ANALYSES.get() + 1);
}
