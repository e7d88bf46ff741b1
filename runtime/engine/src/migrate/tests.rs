//! Each kind of operation, at the top of a value and deep within it.
