-- A store of format 2, from `pg_dump --inserts`. It never changes.
CREATE SCHEMA axiom;
CREATE FUNCTION axiom.read_head(OUT sequence bigint, OUT revision bigint, OUT token bigint) RETURNS record
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
  IF pg_catalog.pg_is_in_recovery() THEN
    RAISE 'the database is a standby' USING ERRCODE = 'read_only_sql_transaction';
  END IF;
  SELECT log.sequence, log.revision, log.token INTO STRICT sequence, revision, token
    FROM "axiom".log ORDER BY log.sequence DESC LIMIT 1;
END
$$;
CREATE FUNCTION axiom.read_log(first_sequence bigint, known_sequence bigint) RETURNS TABLE(sequence bigint, revision bigint, token bigint, changes text)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
  PERFORM "axiom".read_head();
  RETURN QUERY
    SELECT log.sequence, log.revision, log.token, CASE WHEN log.sequence > known_sequence THEN log.changes END
    FROM "axiom".log WHERE log.sequence >= first_sequence ORDER BY log.sequence;
END
$$;
CREATE FUNCTION axiom.write_commit(base_sequence bigint, base_revision bigint, base_token bigint, new_sequence bigint, new_revision bigint, new_token bigint, new_changes text, state_names text[], state_revisions bigint[], cleared_states text[], row_states text[], row_ids bigint[], row_values text[], entry_keys text[], entry_values text[], log_commits bigint, log_bytes bigint, lock_limit_ms text) RETURNS boolean
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
  LOCK TABLE "axiom".axiom_format IN EXCLUSIVE MODE;
  SELECT sequence, revision, token, total_bytes, has_states INTO STRICT head
    FROM "axiom".log ORDER BY sequence DESC LIMIT 1;
  IF head.sequence <> base_sequence OR head.revision <> base_revision OR head.token <> base_token THEN
    RETURN false;
  END IF;
  -- ON CONFLICT fails while a restore has not yet made the primary key. And if the role's isolation level hides the
  -- commit of the lock's last holder, it raises a serialization failure.
  new_bytes := head.total_bytes + coalesce(pg_catalog.octet_length(new_changes), 0);
  INSERT INTO "axiom".log (sequence, revision, token, total_bytes, has_states, changes)
    VALUES (new_sequence, new_revision, new_token, new_bytes, head.has_states OR state_names <> '{}', new_changes)
    ON CONFLICT (sequence) DO NOTHING;
  IF NOT FOUND THEN
    RETURN false;
  END IF;
  FOR i IN 1 .. pg_catalog.cardinality(state_names) LOOP
    INSERT INTO "axiom".states VALUES (state_names[i], state_revisions[i])
      ON CONFLICT (name) DO UPDATE SET revision = excluded.revision;
  END LOOP;
  FOR i IN 1 .. pg_catalog.cardinality(cleared_states) LOOP
    DELETE FROM "axiom".rows WHERE state = cleared_states[i];
  END LOOP;
  FOR i IN 1 .. pg_catalog.cardinality(row_ids) LOOP
    IF row_values[i] IS NULL THEN
      DELETE FROM "axiom".rows WHERE state = row_states[i] AND id = row_ids[i];
    ELSE
      INSERT INTO "axiom".rows VALUES (row_states[i], row_ids[i], row_values[i])
        ON CONFLICT (state, id) DO UPDATE SET value = excluded.value;
    END IF;
  END LOOP;
  FOR i IN 1 .. pg_catalog.cardinality(entry_keys) LOOP
    hash := pg_catalog.sha256(pg_catalog.convert_to(entry_keys[i], 'UTF8'));
    IF entry_values[i] IS NULL THEN
      DELETE FROM "axiom".entries WHERE key_hash = hash;
    ELSE
      INSERT INTO "axiom".entries VALUES (hash, entry_keys[i], entry_values[i])
        ON CONFLICT (key_hash) DO UPDATE SET entry = excluded.entry;
    END IF;
  END LOOP;
  IF new_sequence % 64 = 0 OR new_bytes >> 20 <> head.total_bytes >> 20 THEN
    DELETE FROM "axiom".log WHERE sequence < (
      SELECT sequence FROM "axiom".log
      WHERE kept_until > pg_catalog.now()
        OR (sequence > new_sequence - log_commits AND total_bytes > new_bytes - log_bytes)
      ORDER BY sequence LIMIT 1
    );
  END IF;
  RETURN true;
END
$$;
CREATE TABLE axiom.axiom_format (
    version integer NOT NULL,
    store_id bigint NOT NULL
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
    changes text,
    token bigint NOT NULL,
    has_states boolean NOT NULL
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
INSERT INTO axiom.axiom_format VALUES (2, -2044787509272935465);
INSERT INTO axiom.entries VALUES ('\xb20d2e9383f4b1614e42f26fe2a659ccc46972e736d308c68c88768f22122d7e', '["deliveries","s","k"]', '{"serial":1,"fact":{"dispatch.v1":"complete"}}');
INSERT INTO axiom.entries VALUES ('\x32456cc2c35bdc39e5d647882527bc69ba39985471e7fd9032be6919f8d3b7c1', '["effects","s","k"]', '{"serial":1,"fact":{"effect.v1":{"record":{"id":"e-1","transactionId":"tx_1","actionId":"action","outcome":"committed","operationId":"files","arguments":{"to":1},"storage":{"storageId":"files","operation":"commit","key":"k"},"idempotencyKey":"once","succeededEventId":"yes","failedEventId":"no","status":"failed","attempts":2,"dispatchDepth":1,"result":3,"lastError":{"code":"DOWN","message":"down","retryable":false}},"lease":{"holder":"me","untilUnixMs":9},"fired":["t"]}}}');
INSERT INTO axiom.entries VALUES ('\x5b71757ecd797abaa137bf9d1d592efdd49dacf70e8c7f734ddf9e039d39fe0a', '["events","s","k"]', '{"serial":1,"fact":{"dispatch.v1":{"partial":["t"]}}}');
INSERT INTO axiom.entries VALUES ('\x119fa10fb97e09156a214e9cb034f29e4324c6e7708608eeac0bd1d52cfcfeb0', '["receipts","s","k"]', '{"serial":1,"fact":{"receipt.v2":[{"requestHash":"ab","ok":false,"diagnostics":[{"code":"PRECONDITION_FAILED","message":"no","severity":"error"}],"revision":1,"changedStateIds":["list"]}]}}');
INSERT INTO axiom.entries VALUES ('\x03afb75ecac731c32755fe0c3245f089e405cf08c7d3d0b456c931c681cb9316', '["seal","s","k"]', '{"serial":1,"fact":{"seal.v1":"cd"}}');
INSERT INTO axiom.entries VALUES ('\x7f61fa128c7e36c00105c8c971bcc4a7e73d81daf591a0707a32fd88548afe7d', '["swept","s","k"]', '{"serial":1,"fact":{"swept.v1":{"createdUnixMs":5,"sweeps":1}}}');
INSERT INTO axiom.entries VALUES ('\x957cdb557e937cc71168779b561124440bee843a65f1d1e900713d7e9bd37981', '["timers","kept","kept"]', '{"serial":7,"fact":{"lease.v1":{"holder":"me","untilUnixMs":9}}}');
INSERT INTO axiom.entries VALUES ('\x1e6f353b152faea2e475b2294505e2741e7af0097d04ae638ff6c2da96c0effc', '["dead-letters","s","k6"]', '{"serial":6,"fact":{"dead-letter.v1":{"failedUnixMs":5,"cause":{"code":"EVENT_PAYLOAD_INVALID","pointer":"/n","message":"no"},"subject":{"message":{"subscriptionId":"feed","eventId":"heard","text":"{\"n\": \"x\"}","mark":[{"table":"deliveries","scope":"feed","key":"k"},512],"passed":["t"],"depth":0}},"isRetryAsked":true,"bytes":600}}}');
INSERT INTO axiom.entries VALUES ('\x1988e6da3a370997b6c5d712a9fb8e75cf44d5be446493c72a2a6ed89fdaa597', '["dead-letters","s","k7"]', '{"serial":7,"fact":{"dead-letter.v1":{"failedUnixMs":5,"cause":{"code":"EVENT_PAYLOAD_INVALID","pointer":"/n","message":"no"},"subject":{"effect":{"id":"e-2","transactionId":"tx_2","actionId":"action","outcome":"committed","operationId":"send","arguments":{"to":1},"status":"running","attempts":1,"dispatchDepth":0}},"isRetryAsked":true,"bytes":600}}}');
INSERT INTO axiom.entries VALUES ('\x2b7124719ea67f6dc791361febe812337612ba2c96bb5d501081ce1c2055dc47', '["effects","s","k2"]', '{"serial":2,"fact":{"effect.v1":{"record":{"id":"e-2","transactionId":"tx_2","actionId":"action","outcome":"committed","operationId":"send","arguments":{"to":1},"status":"running","attempts":1,"dispatchDepth":0},"lease":{"holder":"me","untilUnixMs":9},"fired":[],"notBeforeUnixMs":7}}}');
INSERT INTO axiom.entries VALUES ('\xa9964add78d0f11b22963386e8539a620297190aa21a9be38ae5bfbe27f5f899', '["receipts","s","k3"]', '{"serial":3,"fact":{"receipt.v2":[{"atUnixMs":5,"requestHash":"ab","ok":true,"diagnostics":[],"revision":1,"changedStateIds":[]}]}}');
INSERT INTO axiom.entries VALUES ('\x2251370778f8f42d19899278b5d9f9c8680c69dc65e2bbd8d6e5335d3d2c90fc', '["seal","s","k5"]', '{"serial":5,"fact":{"profile.v1":{"storeId":"id","purpose":"deployment","storageIds":["files"],"retiredStateIds":["old"]}}}');
INSERT INTO axiom.entries VALUES ('\x41f1802e52cf2951f5260bbc9a7a4e33a7f1793c1d4cddfc6452a898180cacd0', '["sources","s","k8"]', '{"serial":8,"fact":"session.v1"}');
INSERT INTO axiom.entries VALUES ('\x5dfe7719db217e65a2cf5c309098aa08ac1efd7f4a69f0f091290a44967492c7', '["sources","s","k9"]', '{"serial":9,"fact":{"bookmark.v1":{"stream":"ab","position":"7"}}}');
INSERT INTO axiom.entries VALUES ('\x5ccd821be8dbdf2d0d3f68157ece078965ad4a5fb1c7e443cac1535707139ec4', '["timers","s","k4"]', '{"serial":4,"fact":{"schedule.v1":{"sinceUnixMs":5.5,"isSpent":true,"lease":{"holder":"me","untilUnixMs":9}}}}');
INSERT INTO axiom.log VALUES (0, 0, 0, '2027-01-02 05:55:29.751099+00', NULL, -2044787509272935465, false);
INSERT INTO axiom.log VALUES (1, 2, 1857, '2027-01-02 05:55:29.767657+00', '{"base":{"revision":0,"sequence":0},"version":{"revision":2,"sequence":1},"states":[{"id":"list","revision":1,"replace":true,"rows":[[0,[0.1]],[1,[{"$":"-0"}]],[2,[5e-324]],[3,[1.7976931348623157e+308]],[4,[1e+21]],[5,[9007199254740994.0]],[6,[{"$":"NaN"}]],[7,[{"$":"Infinity"}]],[8,[{"$":"-Infinity"}]],[9,[null]],[10,[true]],[11,[""]],[12,["nul \u0000 \\u0000 '' \" \\ \r\n"]],[13,["日本語 مرحبا 🙂 é"]],[14,[[]]],[15,[{}]],[16,[[[null]]]],[17,[{"z":1,"a":2,"\u0000":3}]],[18,[{"$":"$NaN"}]],[19,[{"$":"$$NaN"}]],[20,[{"$":"$"}]],[21,[{"$":{"$":"$-0"}}]],[22,[{"$":"NaN","b":1}]],[23,["{\"$\":\"NaN\"}"]],[24,[{"$":{"$":"NaN"}}]],[25,[{"list":[{"$":"-0"}]}]]]},{"id":"count","revision":2,"replace":true,"rows":[[-9223372036854775808,[2]]]}],"entries":[[["effects","s","k"],{"serial":1,"fact":{"effect.v1":{"record":{"id":"e-1","transactionId":"tx_1","actionId":"action","outcome":"committed","operationId":"files","arguments":{"to":1},"storage":{"storageId":"files","operation":"commit","key":"k"},"idempotencyKey":"once","succeededEventId":"yes","failedEventId":"no","status":"failed","attempts":2,"dispatchDepth":1,"result":3,"lastError":{"code":"DOWN","message":"down","retryable":false}},"lease":{"holder":"me","untilUnixMs":9},"fired":["t"]}}}],[["deliveries","s","k"],{"serial":1,"fact":{"dispatch.v1":"complete"}}],[["events","s","k"],{"serial":1,"fact":{"dispatch.v1":{"partial":["t"]}}}],[["receipts","s","k"],{"serial":1,"fact":{"receipt.v2":[{"requestHash":"ab","ok":false,"diagnostics":[{"code":"PRECONDITION_FAILED","message":"no","severity":"error"}],"revision":1,"changedStateIds":["list"]}]}}],[["swept","s","k"],{"serial":1,"fact":{"swept.v1":{"createdUnixMs":5,"sweeps":1}}}],[["seal","s","k"],{"serial":1,"fact":{"seal.v1":"cd"}}],[["timers","gone","gone"],{"serial":7,"fact":{"lease.v1":{"holder":"me","untilUnixMs":9}}}]]}', 3327306494764209274, true);
INSERT INTO axiom.log VALUES (2, 4, 2206, '2027-01-02 05:55:29.77084+00', '{"base":{"revision":2,"sequence":1},"version":{"revision":4,"sequence":2},"states":[{"id":"list","revision":3,"replace":false,"rows":[[-1,["first"]]]},{"id":"list","revision":4,"replace":false,"rows":[[0,null]]}],"entries":[[["timers","gone","gone"],null],[["timers","kept","kept"],{"serial":7,"fact":{"lease.v1":{"holder":"me","untilUnixMs":9}}}]]}', 5952434938510721797, true);
INSERT INTO axiom.log VALUES (3, 6, 12702, '2027-01-02 05:55:29.772705+00', '{"base":{"revision":4,"sequence":2},"version":{"revision":6,"sequence":3},"states":[{"id":"seed","revision":0,"replace":true,"rows":[[-9223372036854775808,[1]]]},{"id":"nested","revision":6,"replace":true,"rows":[[-6917529027238428672,[0]],[-6917529027238428671,[1]],[-6917529027238428670,[2]],[-6917529027238428669,[3]],[-6917529027238428668,[4]],[-6917529027238428667,[5]],[-6917529027238428666,[6]],[-6917529027238428665,[7]],[-6917529027238428664,[8]],[-6917529027238428663,[9]],[-6917529027238428662,[10]],[-6917529027238428661,[11]],[-6917529027238428660,[12]],[-6917529027238428659,[13]],[-6917529027238428658,[14]],[-6917529027238428657,[15]],[-6917529027238428656,[16]],[-6917529027238428655,[17]],[-6917529027238428654,[18]],[-6917529027238428653,[19]],[-6917529027238428652,[20]],[-6917529027238428651,[21]],[-6917529027238428650,[22]],[-6917529027238428649,[23]],[-6917529027238428648,[24]],[-6917529027238428647,[25]],[-6917529027238428646,[26]],[-6917529027238428645,[27]],[-6917529027238428644,[28]],[-6917529027238428643,[29]],[-6917529027238428642,[30]],[-6917529027238428641,[31]],[-6917529027238428640,[32]],[-6917529027238428639,[33]],[-6917529027238428638,[34]],[-6917529027238428637,[35]],[-6917529027238428636,[36]],[-6917529027238428635,[37]],[-6917529027238428634,[38]],[-6917529027238428633,[39]],[-6917529027238428632,[40]],[-6917529027238428631,[41]],[-6917529027238428630,[42]],[-6917529027238428629,[43]],[-6917529027238428628,[44]],[-6917529027238428627,[45]],[-6917529027238428626,[46]],[-6917529027238428625,[47]],[-6917529027238428624,[48]],[-6917529027238428623,[49]],[-6917529027238428622,[50]],[-6917529027238428621,[51]],[-6917529027238428620,[52]],[-6917529027238428619,[53]],[-6917529027238428618,[54]],[-6917529027238428617,[55]],[-6917529027238428616,[56]],[-6917529027238428615,[57]],[-6917529027238428614,[58]],[-6917529027238428613,[59]],[-6917529027238428612,[60]],[-6917529027238428611,[61]],[-6917529027238428610,[62]],[-6917529027238428609,[63]],[-6917529027238428608,[64]],[-6917529027238428607,[65]],[-6917529027238428606,[66]],[-6917529027238428605,[67]],[-6917529027238428604,[68]],[-6917529027238428603,[69]],[-6917529027238428602,[70]],[-6917529027238428601,[71]],[-6917529027238428600,[72]],[-6917529027238428599,[73]],[-6917529027238428598,[74]],[-6917529027238428597,[75]],[-6917529027238428596,[76]],[-6917529027238428595,[77]],[-6917529027238428594,[78]],[-6917529027238428593,[79]],[-6917529027238428592,[80]],[-6917529027238428591,[81]],[-6917529027238428590,[82]],[-6917529027238428589,[83]],[-6917529027238428588,[84]],[-6917529027238428587,[85]],[-6917529027238428586,[86]],[-6917529027238428585,[87]],[-6917529027238428584,[88]],[-6917529027238428583,[89]],[-6917529027238428582,[90]],[-6917529027238428581,[91]],[-6917529027238428580,[92]],[-6917529027238428579,[93]],[-6917529027238428578,[94]],[-6917529027238428577,[95]],[-6917529027238428576,[96]],[-6917529027238428575,[97]],[-6917529027238428574,[98]],[-6917529027238428573,[99]],[-6917529027238428572,[100]],[-6917529027238428571,[101]],[-6917529027238428570,[102]],[-6917529027238428569,[103]],[-6917529027238428568,[104]],[-6917529027238428567,[105]],[-6917529027238428566,[106]],[-6917529027238428565,[107]],[-6917529027238428564,[108]],[-6917529027238428563,[109]],[-6917529027238428562,[110]],[-6917529027238428561,[111]],[-6917529027238428560,[112]],[-6917529027238428559,[113]],[-6917529027238428558,[114]],[-6917529027238428557,[115]],[-6917529027238428556,[116]],[-6917529027238428555,[117]],[-6917529027238428554,[118]],[-6917529027238428553,[119]],[-6917529027238428552,[120]],[-6917529027238428551,[121]],[-6917529027238428550,[122]],[-6917529027238428549,[123]],[-6917529027238428548,[124]],[-6917529027238428547,[125]],[-6917529027238428546,[126]],[-6917529027238428545,[127]],[-6917529027238428544,[128]],[-6917529027238428543,[129]],[-6917529027238428542,[130]],[-6917529027238428541,[131]],[-6917529027238428540,[132]],[-6917529027238428539,[133]],[-6917529027238428538,[134]],[-6917529027238428537,[135]],[-6917529027238428536,[136]],[-6917529027238428535,[137]],[-6917529027238428534,[138]],[-6917529027238428533,[139]],[-6917529027238428532,[140]],[-6917529027238428531,[141]],[-6917529027238428530,[142]],[-6917529027238428529,[143]],[-6917529027238428528,[144]],[-6917529027238428527,[145]],[-6917529027238428526,[146]],[-6917529027238428525,[147]],[-6917529027238428524,[148]],[-6917529027238428523,[149]],[-6917529027238428522,[150]],[-6917529027238428521,[151]],[-6917529027238428520,[152]],[-6917529027238428519,[153]],[-6917529027238428518,[154]],[-6917529027238428517,[155]],[-6917529027238428516,[156]],[-6917529027238428515,[157]],[-6917529027238428514,[158]],[-6917529027238428513,[159]],[-6917529027238428512,[160]],[-6917529027238428511,[161]],[-6917529027238428510,[162]],[-6917529027238428509,[163]],[-6917529027238428508,[164]],[-6917529027238428507,[165]],[-6917529027238428506,[166]],[-6917529027238428505,[167]],[-6917529027238428504,[168]],[-6917529027238428503,[169]],[-6917529027238428502,[170]],[-6917529027238428501,[171]],[-6917529027238428500,[172]],[-6917529027238428499,[173]],[-6917529027238428498,[174]],[-6917529027238428497,[175]],[-6917529027238428496,[176]],[-6917529027238428495,[177]],[-6917529027238428494,[178]],[-6917529027238428493,[179]],[-6917529027238428492,[180]],[-6917529027238428491,[181]],[-6917529027238428490,[182]],[-6917529027238428489,[183]],[-6917529027238428488,[184]],[-6917529027238428487,[185]],[-6917529027238428486,[186]],[-6917529027238428485,[187]],[-6917529027238428484,[188]],[-6917529027238428483,[189]],[-6917529027238428482,[190]],[-6917529027238428481,[191]],[-6917529027238428480,[192]],[-6917529027238428479,[193]],[-6917529027238428478,[194]],[-6917529027238428477,[195]],[-6917529027238428476,[196]],[-6917529027238428475,[197]],[-6917529027238428474,[198]],[-6917529027238428473,[199]],[-6917529027238428472,[200]],[-6917529027238428471,[201]],[-6917529027238428470,[202]],[-6917529027238428469,[203]],[-6917529027238428468,[204]],[-6917529027238428467,[205]],[-6917529027238428466,[206]],[-6917529027238428465,[207]],[-6917529027238428464,[208]],[-6917529027238428463,[209]],[-6917529027238428462,[210]],[-6917529027238428461,[211]],[-6917529027238428460,[212]],[-6917529027238428459,[213]],[-6917529027238428458,[214]],[-6917529027238428457,[215]],[-6917529027238428456,[216]],[-6917529027238428455,[217]],[-6917529027238428454,[218]],[-6917529027238428453,[219]],[-6917529027238428452,[220]],[-6917529027238428451,[221]],[-6917529027238428450,[222]],[-6917529027238428449,[223]],[-6917529027238428448,[224]],[-6917529027238428447,[225]],[-6917529027238428446,[226]],[-6917529027238428445,[227]],[-6917529027238428444,[228]],[-6917529027238428443,[229]],[-6917529027238428442,[230]],[-6917529027238428441,[231]],[-6917529027238428440,[232]],[-6917529027238428439,[233]],[-6917529027238428438,[234]],[-6917529027238428437,[235]],[-6917529027238428436,[236]],[-6917529027238428435,[237]],[-6917529027238428434,[238]],[-6917529027238428433,[239]],[-6917529027238428432,[240]],[-6917529027238428431,[241]],[-6917529027238428430,[242]],[-6917529027238428429,[243]],[-6917529027238428428,[244]],[-6917529027238428427,[245]],[-6917529027238428426,[246]],[-6917529027238428425,[247]],[-6917529027238428424,[248]],[-6917529027238428423,[249]],[-6917529027238428422,[250]],[-6917529027238428421,[251]],[-6917529027238428420,[252]],[-6917529027238428419,[253]],[-6917529027238428418,[254]],[-6917529027238428417,[255]],[-6917529027238428416,[256]],[-6917529027238428415,[257]],[-6917529027238428414,[258]],[-6917529027238428413,[259]],[-6917529027238428412,[260]],[-6917529027238428411,[261]],[-6917529027238428410,[262]],[-6917529027238428409,[263]],[-6917529027238428408,[264]],[-6917529027238428407,[265]],[-6917529027238428406,[266]],[-6917529027238428405,[267]],[-6917529027238428404,[268]],[-6917529027238428403,[269]],[-6917529027238428402,[270]],[-6917529027238428401,[271]],[-6917529027238428400,[272]],[-6917529027238428399,[273]],[-6917529027238428398,[274]],[-6917529027238428397,[275]],[-6917529027238428396,[276]],[-6917529027238428395,[277]],[-6917529027238428394,[278]],[-6917529027238428393,[279]],[-6917529027238428392,[280]],[-6917529027238428391,[281]],[-6917529027238428390,[282]],[-6917529027238428389,[283]],[-6917529027238428388,[284]],[-6917529027238428387,[285]],[-6917529027238428386,[286]],[-6917529027238428385,[287]],[-6917529027238428384,[288]],[-6917529027238428383,[289]],[-6917529027238428382,[290]],[-6917529027238428381,[291]],[-6917529027238428380,[292]],[-6917529027238428379,[293]],[-6917529027238428378,[294]],[-6917529027238428377,[295]],[-6917529027238428376,[296]],[-6917529027238428375,[297]],[-6917529027238428374,[298]],[-6917529027238428373,[299]],[0,[{"name":"long","members":{"$":"list"}}]]]}],"entries":[[["effects","s","k2"],{"serial":2,"fact":{"effect.v1":{"record":{"id":"e-2","transactionId":"tx_2","actionId":"action","outcome":"committed","operationId":"send","arguments":{"to":1},"status":"running","attempts":1,"dispatchDepth":0},"lease":{"holder":"me","untilUnixMs":9},"fired":[],"notBeforeUnixMs":7}}}],[["receipts","s","k3"],{"serial":3,"fact":{"receipt.v2":[{"atUnixMs":5,"requestHash":"ab","ok":true,"diagnostics":[],"revision":1,"changedStateIds":[]}]}}],[["timers","s","k4"],{"serial":4,"fact":{"schedule.v1":{"sinceUnixMs":5.5,"isSpent":true,"lease":{"holder":"me","untilUnixMs":9}}}}],[["seal","s","k5"],{"serial":5,"fact":{"profile.v1":{"storeId":"id","purpose":"deployment","storageIds":["files"],"retiredStateIds":["old"]}}}],[["dead-letters","s","k6"],{"serial":6,"fact":{"dead-letter.v1":{"failedUnixMs":5,"cause":{"code":"EVENT_PAYLOAD_INVALID","pointer":"/n","message":"no"},"subject":{"message":{"subscriptionId":"feed","eventId":"heard","text":"{\"n\": \"x\"}","mark":[{"table":"deliveries","scope":"feed","key":"k"},512],"passed":["t"],"depth":0}},"isRetryAsked":true,"bytes":600}}}],[["dead-letters","s","k7"],{"serial":7,"fact":{"dead-letter.v1":{"failedUnixMs":5,"cause":{"code":"EVENT_PAYLOAD_INVALID","pointer":"/n","message":"no"},"subject":{"effect":{"id":"e-2","transactionId":"tx_2","actionId":"action","outcome":"committed","operationId":"send","arguments":{"to":1},"status":"running","attempts":1,"dispatchDepth":0}},"isRetryAsked":true,"bytes":600}}}],[["sources","s","k8"],{"serial":8,"fact":"session.v1"}],[["sources","s","k9"],{"serial":9,"fact":{"bookmark.v1":{"stream":"ab","position":"7"}}}]]}', 5531959567985819209, true);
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
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428672, '0');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428671, '1');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428670, '2');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428669, '3');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428668, '4');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428667, '5');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428666, '6');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428665, '7');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428664, '8');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428663, '9');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428662, '10');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428661, '11');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428660, '12');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428659, '13');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428658, '14');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428657, '15');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428656, '16');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428655, '17');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428654, '18');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428653, '19');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428652, '20');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428651, '21');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428650, '22');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428649, '23');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428648, '24');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428647, '25');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428646, '26');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428645, '27');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428644, '28');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428643, '29');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428642, '30');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428641, '31');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428640, '32');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428639, '33');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428638, '34');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428637, '35');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428636, '36');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428635, '37');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428634, '38');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428633, '39');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428632, '40');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428631, '41');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428630, '42');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428629, '43');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428628, '44');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428627, '45');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428626, '46');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428625, '47');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428624, '48');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428623, '49');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428622, '50');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428621, '51');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428620, '52');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428619, '53');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428618, '54');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428617, '55');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428616, '56');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428615, '57');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428614, '58');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428613, '59');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428612, '60');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428611, '61');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428610, '62');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428609, '63');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428608, '64');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428607, '65');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428606, '66');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428605, '67');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428604, '68');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428603, '69');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428602, '70');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428601, '71');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428600, '72');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428599, '73');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428598, '74');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428597, '75');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428596, '76');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428595, '77');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428594, '78');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428593, '79');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428592, '80');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428591, '81');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428590, '82');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428589, '83');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428588, '84');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428587, '85');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428586, '86');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428585, '87');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428584, '88');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428583, '89');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428582, '90');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428581, '91');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428580, '92');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428579, '93');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428578, '94');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428577, '95');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428576, '96');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428575, '97');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428574, '98');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428573, '99');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428572, '100');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428571, '101');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428570, '102');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428569, '103');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428568, '104');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428567, '105');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428566, '106');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428565, '107');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428564, '108');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428563, '109');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428562, '110');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428561, '111');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428560, '112');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428559, '113');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428558, '114');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428557, '115');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428556, '116');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428555, '117');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428554, '118');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428553, '119');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428552, '120');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428551, '121');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428550, '122');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428549, '123');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428548, '124');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428547, '125');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428546, '126');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428545, '127');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428544, '128');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428543, '129');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428542, '130');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428541, '131');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428540, '132');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428539, '133');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428538, '134');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428537, '135');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428536, '136');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428535, '137');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428534, '138');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428533, '139');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428532, '140');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428531, '141');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428530, '142');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428529, '143');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428528, '144');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428527, '145');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428526, '146');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428525, '147');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428524, '148');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428523, '149');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428522, '150');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428521, '151');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428520, '152');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428519, '153');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428518, '154');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428517, '155');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428516, '156');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428515, '157');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428514, '158');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428513, '159');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428512, '160');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428511, '161');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428510, '162');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428509, '163');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428508, '164');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428507, '165');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428506, '166');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428505, '167');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428504, '168');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428503, '169');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428502, '170');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428501, '171');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428500, '172');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428499, '173');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428498, '174');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428497, '175');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428496, '176');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428495, '177');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428494, '178');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428493, '179');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428492, '180');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428491, '181');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428490, '182');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428489, '183');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428488, '184');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428487, '185');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428486, '186');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428485, '187');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428484, '188');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428483, '189');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428482, '190');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428481, '191');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428480, '192');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428479, '193');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428478, '194');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428477, '195');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428476, '196');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428475, '197');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428474, '198');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428473, '199');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428472, '200');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428471, '201');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428470, '202');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428469, '203');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428468, '204');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428467, '205');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428466, '206');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428465, '207');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428464, '208');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428463, '209');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428462, '210');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428461, '211');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428460, '212');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428459, '213');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428458, '214');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428457, '215');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428456, '216');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428455, '217');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428454, '218');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428453, '219');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428452, '220');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428451, '221');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428450, '222');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428449, '223');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428448, '224');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428447, '225');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428446, '226');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428445, '227');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428444, '228');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428443, '229');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428442, '230');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428441, '231');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428440, '232');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428439, '233');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428438, '234');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428437, '235');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428436, '236');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428435, '237');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428434, '238');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428433, '239');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428432, '240');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428431, '241');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428430, '242');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428429, '243');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428428, '244');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428427, '245');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428426, '246');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428425, '247');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428424, '248');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428423, '249');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428422, '250');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428421, '251');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428420, '252');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428419, '253');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428418, '254');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428417, '255');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428416, '256');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428415, '257');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428414, '258');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428413, '259');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428412, '260');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428411, '261');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428410, '262');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428409, '263');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428408, '264');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428407, '265');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428406, '266');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428405, '267');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428404, '268');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428403, '269');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428402, '270');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428401, '271');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428400, '272');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428399, '273');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428398, '274');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428397, '275');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428396, '276');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428395, '277');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428394, '278');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428393, '279');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428392, '280');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428391, '281');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428390, '282');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428389, '283');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428388, '284');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428387, '285');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428386, '286');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428385, '287');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428384, '288');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428383, '289');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428382, '290');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428381, '291');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428380, '292');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428379, '293');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428378, '294');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428377, '295');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428376, '296');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428375, '297');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428374, '298');
INSERT INTO axiom.rows VALUES ('nested', -6917529027238428373, '299');
INSERT INTO axiom.rows VALUES ('nested', 0, '{"name":"long","members":{"$":"list"}}');
INSERT INTO axiom.rows VALUES ('seed', -9223372036854775808, '1');
INSERT INTO axiom.states VALUES ('count', 2);
INSERT INTO axiom.states VALUES ('list', 4);
INSERT INTO axiom.states VALUES ('nested', 6);
INSERT INTO axiom.states VALUES ('seed', 0);
ALTER TABLE ONLY axiom.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (key_hash);
ALTER TABLE ONLY axiom.log
    ADD CONSTRAINT log_pkey PRIMARY KEY (sequence);
ALTER TABLE ONLY axiom.rows
    ADD CONSTRAINT rows_pkey PRIMARY KEY (state, id);
ALTER TABLE ONLY axiom.states
    ADD CONSTRAINT states_pkey PRIMARY KEY (name);
