-- A function keeps its plans for the session, which a prepared statement cannot do behind a pooler. A kept plan must
-- not count on a table staying small, hence the settings, which last for the call alone.

-- The last commit. A pooler can move a connection to a standby at any time, so each read looks for that.
CREATE OR REPLACE FUNCTION {schema}.read_head(OUT sequence bigint, OUT revision bigint, OUT token bigint)
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
  IF pg_catalog.pg_is_in_recovery() THEN
    RAISE 'the database is a standby' USING ERRCODE = 'read_only_sql_transaction';
  END IF;
  SELECT log.sequence, log.revision, log.token INTO STRICT sequence, revision, token
    FROM {schema}.log ORDER BY log.sequence DESC LIMIT 1;
END
$$;

-- The commits from one sequence on. Only those after `known_sequence` come with their changes.
CREATE OR REPLACE FUNCTION {schema}.read_log(first_sequence bigint, known_sequence bigint)
RETURNS TABLE (sequence bigint, revision bigint, token bigint, changes text)
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
BEGIN
  PERFORM {schema}.read_head();
  RETURN QUERY
    SELECT log.sequence, log.revision, log.token, CASE WHEN log.sequence > known_sequence THEN log.changes END
    FROM {schema}.log WHERE log.sequence >= first_sequence ORDER BY log.sequence;
END
$$;

-- Writes a commit if the store is at its base, and says whether it was. Arrays with a common prefix are columns.
CREATE OR REPLACE FUNCTION {schema}.write_commit(
  base_sequence bigint, base_revision bigint, base_token bigint,
  new_sequence bigint, new_revision bigint, new_token bigint, new_changes text,
  state_names text[], state_revisions bigint[], cleared_states text[],
  row_states text[], row_ids bigint[], row_values text[],
  entry_keys text[], entry_values text[],
  log_commits bigint, log_bytes bigint, lock_limit_ms text
) RETURNS boolean
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
  head record;
  hash bytea;
  new_bytes bigint;
  setting text;
BEGIN
  -- These two last until the transaction ends. An assignment is quicker than PERFORM.
  setting := pg_catalog.set_config('lock_timeout', lock_limit_ms, true);
  IF pg_catalog.current_setting('synchronous_commit') = 'off' THEN
    setting := pg_catalog.set_config('synchronous_commit', 'on', true);
  END IF;

  LOCK TABLE {schema}.axiom_format IN EXCLUSIVE MODE;
  SELECT sequence, revision, token, total_bytes, has_states INTO STRICT head
    FROM {schema}.log ORDER BY sequence DESC LIMIT 1;
  IF head.sequence <> base_sequence OR head.revision <> base_revision OR head.token <> base_token THEN
    RETURN false;
  END IF;

  -- ON CONFLICT fails while a restore has not yet made the primary key. And if the role's isolation level hides the
  -- commit of the lock's last holder, it raises a serialization failure.
  new_bytes := head.total_bytes + coalesce(pg_catalog.octet_length(new_changes), 0);
  INSERT INTO {schema}.log (sequence, revision, token, total_bytes, has_states, changes)
    VALUES (new_sequence, new_revision, new_token, new_bytes, head.has_states OR state_names <> '{}', new_changes)
    ON CONFLICT (sequence) DO NOTHING;
  IF NOT FOUND THEN
    RETURN false;
  END IF;

  FOR i IN 1 .. pg_catalog.cardinality(state_names) LOOP
    INSERT INTO {schema}.states VALUES (state_names[i], state_revisions[i])
      ON CONFLICT (name) DO UPDATE SET revision = excluded.revision;
  END LOOP;
  FOR i IN 1 .. pg_catalog.cardinality(cleared_states) LOOP
    DELETE FROM {schema}.rows WHERE state = cleared_states[i];
  END LOOP;
  FOR i IN 1 .. pg_catalog.cardinality(row_ids) LOOP
    IF row_values[i] IS NULL THEN
      DELETE FROM {schema}.rows WHERE state = row_states[i] AND id = row_ids[i];
    ELSE
      INSERT INTO {schema}.rows VALUES (row_states[i], row_ids[i], row_values[i])
        ON CONFLICT (state, id) DO UPDATE SET value = excluded.value;
    END IF;
  END LOOP;
  FOR i IN 1 .. pg_catalog.cardinality(entry_keys) LOOP
    hash := pg_catalog.sha256(pg_catalog.convert_to(entry_keys[i], 'UTF8'));
    IF entry_values[i] IS NULL THEN
      DELETE FROM {schema}.entries WHERE key_hash = hash;
    ELSE
      INSERT INTO {schema}.entries VALUES (hash, entry_keys[i], entry_values[i])
        ON CONFLICT (key_hash) DO UPDATE SET entry = excluded.entry;
    END IF;
  END LOOP;

  IF new_sequence % 64 = 0 OR new_bytes >> 20 <> head.total_bytes >> 20 THEN
    DELETE FROM {schema}.log WHERE sequence < (
      SELECT sequence FROM {schema}.log
      WHERE kept_until > pg_catalog.now()
        OR (sequence > new_sequence - log_commits AND total_bytes > new_bytes - log_bytes)
      ORDER BY sequence LIMIT 1
    );
  END IF;
  RETURN true;
END
$$;
