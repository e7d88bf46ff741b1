-- One row. The lock on this table is the turn to write: PostgreSQL grants it in the order it was asked for.
CREATE TABLE {schema}.axiom_format (version integer NOT NULL, store_id bigint NOT NULL);
INSERT INTO {schema}.axiom_format VALUES (2, {token});

-- Each state that was ever written, and the revision that last wrote it.
CREATE TABLE {schema}.states (name text COLLATE "C" PRIMARY KEY, revision bigint NOT NULL);

-- The members of a collection in the order of `id`, or the one value of any other state. The value is JSON, kept as
-- text because `jsonb` would reorder its keys and refuse \u0000.
CREATE TABLE {schema}.rows (state text COLLATE "C", id bigint, value text NOT NULL, PRIMARY KEY (state, id));

-- The authority's bookkeeping, such as unfinished effects and receipts. A key can be too long for an index.
CREATE TABLE {schema}.entries (key_hash bytea PRIMARY KEY, key text NOT NULL, entry text NOT NULL);

-- The latest commits. The last one is never trimmed, and says which version the store is at.
CREATE TABLE {schema}.log (
  sequence bigint PRIMARY KEY,
  revision bigint NOT NULL,
  -- The size of all commits that were ever logged, up to and with this one.
  total_bytes bigint NOT NULL,
  -- However busy the others are, an instance has this long to load the store and catch up.
  kept_until timestamptz NOT NULL DEFAULT now() + interval '2 minutes',
  changes text,
  -- Random. It tells this commit from one with the same sequence that a restore has undone.
  token bigint NOT NULL,
  -- Whether any state has been written so far. It tells a store that was emptied from a new one.
  has_states boolean NOT NULL
);
INSERT INTO {schema}.log (sequence, revision, total_bytes, token, has_states) VALUES (0, 0, 0, {token}, false);
