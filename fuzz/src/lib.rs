//! What the targets share. An input is a few texts with `SEPARATOR` between them, and most of those
//! are JSON.

mod mutate;

use std::borrow::Cow;

pub use mutate::{cross, mutate, mutate_value};

pub const SEPARATOR: u8 = 0x1e;

/// The first `N` sections. The last takes all the rest, and a missing one is empty.
pub fn sections<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut sections = input.splitn(N, |byte| *byte == SEPARATOR);
    std::array::from_fn(|_| sections.next().unwrap_or_default())
}

pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// Declares a target whose input is JSON texts, parted by `$separator`.
#[macro_export]
macro_rules! json_target {
    ($run:expr) => {
        $crate::json_target!($run, $crate::SEPARATOR);
    };
    ($run:expr, $separator:expr) => {
        libfuzzer_sys::fuzz_target!(|input: &[u8]| -> libfuzzer_sys::Corpus {
            // The binary's threads have this room from their start.
            match axiom_schema::with_stack(|| $run(input)) {
                Some(()) => libfuzzer_sys::Corpus::Keep,
                None => libfuzzer_sys::Corpus::Reject,
            }
        });
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
            let mutant = $crate::mutate(&data[..size], $separator, seed);
            $crate::put(&mutant, &mut data[..max_size])
        });
        libfuzzer_sys::fuzz_crossover!(|one: &[u8], other: &[u8], out: &mut [u8], seed: u32| {
            $crate::put(&$crate::cross(one, other, $separator, seed), out)
        });
    };
}

/// Copies what fits, and says how much that is.
pub fn put(bytes: &[u8], out: &mut [u8]) -> usize {
    let size = bytes.len().min(out.len());
    out[..size].copy_from_slice(&bytes[..size]);
    size
}
