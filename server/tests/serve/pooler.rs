//! Servers on PostgreSQL behind a pooler, and after a restore.
