-- One row. The lock on this table is the turn to write: PostgreSQL grants it in the order it was asked for.
CREATE TABLE axiom_format (version integer NOT NULL);
INSERT INTO axiom_format VALUES (1);

-- Each state that was ever written, and the revision that last wrote it.
CREATE TABLE states (name text COLLATE "C" PRIMARY KEY, revision bigint NOT NULL);

-- The members of a collection in the order of `id`, or the one value of any other state. The value is JSON, kept as
-- text because `jsonb` would reorder its keys and refuse \u0000.
CREATE TABLE rows (state text COLLATE "C", id bigint, value text NOT NULL, PRIMARY KEY (state, id));

-- Unfinished effects, leases, delivery keys and receipts. A key can be too long for an index.
CREATE TABLE entries (key_hash bytea PRIMARY KEY, key text NOT NULL, entry text NOT NULL);

-- The latest commits. The last one is never trimmed, and says which version the store is at.
CREATE TABLE log (
  sequence bigint PRIMARY KEY,
  revision bigint NOT NULL,
  -- The size of all commits that were ever logged, up to and with this one.
  total_bytes bigint NOT NULL,
  -- However busy the others are, an instance has this long to load the store and catch up.
  kept_until timestamptz NOT NULL DEFAULT now() + interval '2 minutes',
  changes text
);
INSERT INTO log (sequence, revision, total_bytes) VALUES (0, 0, 0);

-- Writes a commit if the store is at its base, and says whether it was. Arrays with a common prefix are columns.
CREATE FUNCTION write_commit(
  base_sequence bigint, base_revision bigint, new_sequence bigint, new_revision bigint, new_changes text,
  state_names text[], state_revisions bigint[], cleared_states text[],
  row_states text[], row_ids bigint[], row_values text[],
  entry_keys text[], entry_values text[],
  log_commits bigint, log_bytes bigint
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  head record;
  hash bytea;
  new_bytes bigint;
BEGIN
  LOCK TABLE axiom_format IN EXCLUSIVE MODE;
  SELECT sequence, revision, total_bytes INTO STRICT head FROM log ORDER BY sequence DESC LIMIT 1;
  IF head.sequence <> base_sequence OR head.revision <> base_revision THEN
    RETURN false;
  END IF;

  FOR i IN 1 .. cardinality(state_names) LOOP
    INSERT INTO states VALUES (state_names[i], state_revisions[i])
      ON CONFLICT (name) DO UPDATE SET revision = excluded.revision;
  END LOOP;
  FOR i IN 1 .. cardinality(cleared_states) LOOP
    DELETE FROM rows WHERE state = cleared_states[i];
  END LOOP;
  FOR i IN 1 .. cardinality(row_ids) LOOP
    IF row_values[i] IS NULL THEN
      DELETE FROM rows WHERE state = row_states[i] AND id = row_ids[i];
    ELSE
      INSERT INTO rows VALUES (row_states[i], row_ids[i], row_values[i])
        ON CONFLICT (state, id) DO UPDATE SET value = excluded.value;
    END IF;
  END LOOP;
  FOR i IN 1 .. cardinality(entry_keys) LOOP
    hash := sha256(convert_to(entry_keys[i], 'UTF8'));
    IF entry_values[i] IS NULL THEN
      DELETE FROM entries WHERE key_hash = hash;
    ELSE
      INSERT INTO entries VALUES (hash, entry_keys[i], entry_values[i])
        ON CONFLICT (key_hash) DO UPDATE SET entry = excluded.entry;
    END IF;
  END LOOP;

  new_bytes := head.total_bytes + coalesce(octet_length(new_changes), 0);
  INSERT INTO log (sequence, revision, total_bytes, changes) VALUES (new_sequence, new_revision, new_bytes, new_changes);
  IF new_sequence % 64 = 0 OR new_bytes >> 20 <> head.total_bytes >> 20 THEN
    DELETE FROM log WHERE sequence < (
      SELECT sequence FROM log
      WHERE kept_until > now() OR (sequence > new_sequence - log_commits AND total_bytes > new_bytes - log_bytes)
      ORDER BY sequence LIMIT 1
    );
  END IF;
  RETURN true;
END
$$;
