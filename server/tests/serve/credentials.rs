//! How a request names its caller.
