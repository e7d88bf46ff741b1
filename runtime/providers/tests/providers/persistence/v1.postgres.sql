-- A store of format 1, from `pg_dump --inserts`. It never changes.
CREATE SCHEMA axiom;
CREATE FUNCTION axiom.write_commit(base_sequence bigint, base_revision bigint, new_sequence bigint, new_revision bigint, new_changes text, state_names text[], state_revisions bigint[], cleared_states text[], row_states text[], row_ids bigint[], row_values text[], entry_keys text[], entry_values text[], log_commits bigint, log_bytes bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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
CREATE TABLE axiom.axiom_format (
    version integer NOT NULL
);
CREATE TABLE axiom.entries (
    key_hash bytea NOT NULL,
    key text NOT NULL,
    entry text NOT NULL
);
CREATE TABLE axiom.log (
    sequence bigint NOT NULL,
    revision bigint NOT NULL,
    total_bytes bigint NOT NULL,
    kept_until timestamp with time zone DEFAULT (now() + '00:02:00'::interval) NOT NULL,
    changes text
);
CREATE TABLE axiom.rows (
    state text NOT NULL COLLATE pg_catalog."C",
    id bigint NOT NULL,
    value text NOT NULL
);
CREATE TABLE axiom.states (
    name text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL
);
INSERT INTO axiom.axiom_format VALUES (1);
INSERT INTO axiom.entries VALUES ('\xb20d2e9383f4b1614e42f26fe2a659ccc46972e736d308c68c88768f22122d7e', '["deliveries","s","k"]', '{"serial":1,"fact":{"dispatch.v1":"complete"}}');
INSERT INTO axiom.entries VALUES ('\x32456cc2c35bdc39e5d647882527bc69ba39985471e7fd9032be6919f8d3b7c1', '["effects","s","k"]', '{"serial":1,"fact":{"effect.v1":{"record":{"id":"e-1","transactionId":"tx_1","actionId":"action","outcome":"committed","operationId":"files","arguments":{"to":1},"storage":{"storageId":"files","operation":"commit","key":"k"},"idempotencyKey":"once","succeededEventId":"yes","failedEventId":"no","status":"failed","attempts":2,"dispatchDepth":1,"result":3,"lastError":{"code":"DOWN","message":"down","retryable":false}},"lease":{"holder":"me","untilUnixMs":9},"fired":["t"]}}}');
INSERT INTO axiom.entries VALUES ('\x5b71757ecd797abaa137bf9d1d592efdd49dacf70e8c7f734ddf9e039d39fe0a', '["events","s","k"]', '{"serial":1,"fact":{"dispatch.v1":{"partial":["t"]}}}');
INSERT INTO axiom.entries VALUES ('\x119fa10fb97e09156a214e9cb034f29e4324c6e7708608eeac0bd1d52cfcfeb0', '["receipts","s","k"]', '{"serial":1,"fact":{"receipt.v1":[{"requestHash":"ab","ok":false,"diagnostics":[{"code":"PRECONDITION_FAILED","message":"no","severity":"error"}],"revision":1,"changedStateIds":["list"]}]}}');
INSERT INTO axiom.entries VALUES ('\x03afb75ecac731c32755fe0c3245f089e405cf08c7d3d0b456c931c681cb9316', '["seal","s","k"]', '{"serial":1,"fact":{"seal.v1":"cd"}}');
INSERT INTO axiom.entries VALUES ('\x7f61fa128c7e36c00105c8c971bcc4a7e73d81daf591a0707a32fd88548afe7d', '["swept","s","k"]', '{"serial":1,"fact":{"swept.v1":{"createdUnixMs":5,"sweeps":1}}}');
INSERT INTO axiom.entries VALUES ('\x957cdb557e937cc71168779b561124440bee843a65f1d1e900713d7e9bd37981', '["timers","kept","kept"]', '{"serial":7,"fact":{"lease.v1":{"holder":"me","untilUnixMs":9}}}');
INSERT INTO axiom.log VALUES (0, 0, 0, '2026-12-29 04:40:09.539954+00', NULL);
INSERT INTO axiom.log VALUES (1, 2, 1857, '2026-12-29 04:40:09.682892+00', '{"base":{"revision":0,"sequence":0},"version":{"revision":2,"sequence":1},"states":[{"id":"list","revision":1,"replace":true,"rows":[[0,[0.1]],[1,[{"$":"-0"}]],[2,[5e-324]],[3,[1.7976931348623157e+308]],[4,[1e+21]],[5,[9007199254740994.0]],[6,[{"$":"NaN"}]],[7,[{"$":"Infinity"}]],[8,[{"$":"-Infinity"}]],[9,[null]],[10,[true]],[11,[""]],[12,["nul \u0000 \\u0000 '' \" \\ \r\n"]],[13,["日本語 مرحبا 🙂 é"]],[14,[[]]],[15,[{}]],[16,[[[null]]]],[17,[{"z":1,"a":2,"\u0000":3}]],[18,[{"$":"$NaN"}]],[19,[{"$":"$$NaN"}]],[20,[{"$":"$"}]],[21,[{"$":{"$":"$-0"}}]],[22,[{"$":"NaN","b":1}]],[23,["{\"$\":\"NaN\"}"]],[24,[{"$":{"$":"NaN"}}]],[25,[{"list":[{"$":"-0"}]}]]]},{"id":"count","revision":2,"replace":true,"rows":[[-9223372036854775808,[2]]]}],"entries":[[["effects","s","k"],{"serial":1,"fact":{"effect.v1":{"record":{"id":"e-1","transactionId":"tx_1","actionId":"action","outcome":"committed","operationId":"files","arguments":{"to":1},"storage":{"storageId":"files","operation":"commit","key":"k"},"idempotencyKey":"once","succeededEventId":"yes","failedEventId":"no","status":"failed","attempts":2,"dispatchDepth":1,"result":3,"lastError":{"code":"DOWN","message":"down","retryable":false}},"lease":{"holder":"me","untilUnixMs":9},"fired":["t"]}}}],[["deliveries","s","k"],{"serial":1,"fact":{"dispatch.v1":"complete"}}],[["events","s","k"],{"serial":1,"fact":{"dispatch.v1":{"partial":["t"]}}}],[["receipts","s","k"],{"serial":1,"fact":{"receipt.v1":[{"requestHash":"ab","ok":false,"diagnostics":[{"code":"PRECONDITION_FAILED","message":"no","severity":"error"}],"revision":1,"changedStateIds":["list"]}]}}],[["swept","s","k"],{"serial":1,"fact":{"swept.v1":{"createdUnixMs":5,"sweeps":1}}}],[["seal","s","k"],{"serial":1,"fact":{"seal.v1":"cd"}}],[["timers","gone","gone"],{"serial":7,"fact":{"lease.v1":{"holder":"me","untilUnixMs":9}}}]]}');
INSERT INTO axiom.log VALUES (2, 4, 2206, '2026-12-29 04:40:09.708586+00', '{"base":{"revision":2,"sequence":1},"version":{"revision":4,"sequence":2},"states":[{"id":"list","revision":3,"replace":false,"rows":[[-1,["first"]]]},{"id":"list","revision":4,"replace":false,"rows":[[0,null]]}],"entries":[[["timers","gone","gone"],null],[["timers","kept","kept"],{"serial":7,"fact":{"lease.v1":{"holder":"me","untilUnixMs":9}}}]]}');
INSERT INTO axiom.rows VALUES ('count', -9223372036854775808, '2');
INSERT INTO axiom.rows VALUES ('list', 1, '{"$":"-0"}');
INSERT INTO axiom.rows VALUES ('list', 2, '5e-324');
INSERT INTO axiom.rows VALUES ('list', 3, '1.7976931348623157e+308');
INSERT INTO axiom.rows VALUES ('list', 4, '1e+21');
INSERT INTO axiom.rows VALUES ('list', 5, '9007199254740994.0');
INSERT INTO axiom.rows VALUES ('list', 6, '{"$":"NaN"}');
INSERT INTO axiom.rows VALUES ('list', 7, '{"$":"Infinity"}');
INSERT INTO axiom.rows VALUES ('list', 8, '{"$":"-Infinity"}');
INSERT INTO axiom.rows VALUES ('list', 9, 'null');
INSERT INTO axiom.rows VALUES ('list', 10, 'true');
INSERT INTO axiom.rows VALUES ('list', 11, '""');
INSERT INTO axiom.rows VALUES ('list', 12, '"nul \u0000 \\u0000 '' \" \\ \r\n"');
INSERT INTO axiom.rows VALUES ('list', 13, '"日本語 مرحبا 🙂 é"');
INSERT INTO axiom.rows VALUES ('list', 14, '[]');
INSERT INTO axiom.rows VALUES ('list', 15, '{}');
INSERT INTO axiom.rows VALUES ('list', 16, '[[null]]');
INSERT INTO axiom.rows VALUES ('list', 17, '{"z":1,"a":2,"\u0000":3}');
INSERT INTO axiom.rows VALUES ('list', 18, '{"$":"$NaN"}');
INSERT INTO axiom.rows VALUES ('list', 19, '{"$":"$$NaN"}');
INSERT INTO axiom.rows VALUES ('list', 20, '{"$":"$"}');
INSERT INTO axiom.rows VALUES ('list', 21, '{"$":{"$":"$-0"}}');
INSERT INTO axiom.rows VALUES ('list', 22, '{"$":"NaN","b":1}');
INSERT INTO axiom.rows VALUES ('list', 23, '"{\"$\":\"NaN\"}"');
INSERT INTO axiom.rows VALUES ('list', 24, '{"$":{"$":"NaN"}}');
INSERT INTO axiom.rows VALUES ('list', 25, '{"list":[{"$":"-0"}]}');
INSERT INTO axiom.rows VALUES ('list', -1, '"first"');
INSERT INTO axiom.states VALUES ('count', 2);
INSERT INTO axiom.states VALUES ('list', 4);
ALTER TABLE ONLY axiom.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (key_hash);
ALTER TABLE ONLY axiom.log
    ADD CONSTRAINT log_pkey PRIMARY KEY (sequence);
ALTER TABLE ONLY axiom.rows
    ADD CONSTRAINT rows_pkey PRIMARY KEY (state, id);
ALTER TABLE ONLY axiom.states
    ADD CONSTRAINT states_pkey PRIMARY KEY (name);
