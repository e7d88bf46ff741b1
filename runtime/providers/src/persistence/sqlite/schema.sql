-- Each state, and the revision that last wrote it: 0 if it holds its seed.
CREATE TABLE states (name TEXT PRIMARY KEY, revision INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- The members of a collection in the order of `id`, or the one value of any other state.
CREATE TABLE rows (state TEXT, id INTEGER, value TEXT NOT NULL, PRIMARY KEY (state, id)) STRICT, WITHOUT ROWID;

-- Unfinished effects, dead letters, delivery keys, receipts and timers.
CREATE TABLE entries (key TEXT PRIMARY KEY, entry TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- The latest commits. The last one is never trimmed, and says which version the store is at.
CREATE TABLE log (
  sequence INTEGER PRIMARY KEY,
  revision INTEGER NOT NULL,
  -- The size of all commits that were ever logged, up to and with this one.
  total_bytes INTEGER NOT NULL,
  changes TEXT
) STRICT;
