-- Every writer, of either format, locks this table first.
LOCK TABLE {schema}.axiom_format IN ACCESS EXCLUSIVE MODE;

-- The id is not random, so that a backup from before this step is still a backup of the same store.
ALTER TABLE {schema}.axiom_format ADD store_id bigint NOT NULL DEFAULT 0;
ALTER TABLE {schema}.axiom_format ALTER store_id DROP DEFAULT;
UPDATE {schema}.axiom_format SET version = 2;

-- An instance of format 1 may be inside its function already, waiting for the lock. With no defaults, its commit fails.
ALTER TABLE {schema}.log ADD token bigint NOT NULL DEFAULT {token}, ADD has_states boolean NOT NULL DEFAULT false;
ALTER TABLE {schema}.log ALTER token DROP DEFAULT, ALTER has_states DROP DEFAULT;
UPDATE {schema}.log SET has_states = EXISTS (SELECT FROM {schema}.states)
  WHERE sequence = (SELECT max(sequence) FROM {schema}.log);

DROP FUNCTION IF EXISTS {schema}.write_commit(
  bigint, bigint, bigint, bigint, text, text[], bigint[], text[], text[], bigint[], text[], text[], text[],
  bigint, bigint
);
