//! Merges under real git.
