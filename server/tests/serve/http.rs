//! What ordinary HTTP clients and proxies send.
