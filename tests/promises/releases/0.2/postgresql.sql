CREATE TABLE public.counterfoil_attempts (
    id text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    generation integer NOT NULL,
    cause text NOT NULL,
    state text NOT NULL,
    provider_key text NOT NULL,
    started_at double precision,
    ended_at double precision,
    reason text,
    error text,
    output text
);
CREATE TABLE public.counterfoil_awaits (
    id text NOT NULL COLLATE pg_catalog."C",
    step text NOT NULL,
    state text NOT NULL,
    created_at double precision NOT NULL,
    updated_at double precision NOT NULL,
    deadline double precision,
    assignee text,
    tenant text,
    payload text,
    ticket text,
    answer text,
    reserve text,
    wake_at double precision,
    version bigint NOT NULL,
    waiters text,
    detail text NOT NULL
);
CREATE TABLE public.counterfoil_decisions (
    id text NOT NULL COLLATE pg_catalog."C",
    attempt integer NOT NULL,
    kind text NOT NULL,
    decided_by text NOT NULL,
    decided_at double precision NOT NULL,
    reason text NOT NULL,
    data text,
    "position" bigint NOT NULL
);
CREATE SEQUENCE public.counterfoil_decisions_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.counterfoil_decisions_position_seq OWNED BY public.counterfoil_decisions."position";
CREATE TABLE public.counterfoil_delay_events (
    message_id text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    generation integer NOT NULL,
    state text NOT NULL,
    happened_at double precision NOT NULL,
    deliver_at double precision NOT NULL,
    command_id text,
    asked_by text,
    reason text
);
CREATE TABLE public.counterfoil_delay_log (
    shard text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    command_id text NOT NULL COLLATE pg_catalog."C",
    message_id text NOT NULL COLLATE pg_catalog."C",
    hash text NOT NULL,
    queued_at double precision NOT NULL,
    retry_until double precision NOT NULL,
    size integer NOT NULL,
    prepared text,
    outcome text,
    version integer,
    generation integer
);
CREATE TABLE public.counterfoil_delay_messages (
    message_id text NOT NULL COLLATE pg_catalog."C",
    shard text NOT NULL COLLATE pg_catalog."C",
    route text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL,
    version integer NOT NULL,
    generation integer NOT NULL,
    deliver_at double precision NOT NULL,
    expire_at double precision,
    wake_at double precision,
    updated_at double precision NOT NULL,
    effect_id text COLLATE pg_catalog."C",
    effect_version bigint,
    attempt integer,
    recorded boolean NOT NULL,
    reason text,
    body text
);
CREATE TABLE public.counterfoil_delay_outbox (
    number bigint NOT NULL,
    shard text NOT NULL COLLATE pg_catalog."C",
    command_id text NOT NULL COLLATE pg_catalog."C",
    message_id text NOT NULL COLLATE pg_catalog."C",
    hash text NOT NULL,
    queued_at double precision NOT NULL,
    retry_until double precision NOT NULL,
    prepared text NOT NULL
);
CREATE SEQUENCE public.counterfoil_delay_outbox_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.counterfoil_delay_outbox_number_seq OWNED BY public.counterfoil_delay_outbox.number;
CREATE TABLE public.counterfoil_delay_partitions (
    shard text NOT NULL COLLATE pg_catalog."C",
    head bigint NOT NULL
);
CREATE TABLE public.counterfoil_delay_quotas (
    scope text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    maximum bigint NOT NULL
);
CREATE TABLE public.counterfoil_delay_shards (
    shard text NOT NULL COLLATE pg_catalog."C",
    epoch bigint NOT NULL,
    checkpoint bigint NOT NULL,
    wake_at double precision,
    lease_until double precision NOT NULL
);
CREATE TABLE public.counterfoil_delay_usage (
    scope text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    shard text NOT NULL COLLATE pg_catalog."C",
    messages bigint NOT NULL
);
CREATE TABLE public.counterfoil_evidence (
    digest text NOT NULL COLLATE pg_catalog."C",
    outcome text NOT NULL,
    command text,
    command_id text,
    provider_key text,
    reference text,
    receipt text,
    source text NOT NULL,
    output text,
    observed_at double precision NOT NULL
);
CREATE TABLE public.counterfoil_findings (
    subject text NOT NULL COLLATE pg_catalog."C",
    finding text NOT NULL COLLATE pg_catalog."C",
    command text NOT NULL,
    detail text NOT NULL,
    found_at double precision NOT NULL,
    dismissed_at double precision,
    dismissed_by text,
    reason text
);
CREATE TABLE public.counterfoil_gates (
    id text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    holds_until double precision NOT NULL,
    delete_at double precision NOT NULL,
    detail text NOT NULL
);
CREATE TABLE public.counterfoil_incidents (
    webhook text NOT NULL COLLATE pg_catalog."C",
    holder text NOT NULL,
    lease_until double precision NOT NULL,
    detail text NOT NULL
);
CREATE TABLE public.counterfoil_records (
    id text NOT NULL COLLATE pg_catalog."C",
    command text NOT NULL,
    state text NOT NULL,
    attempt integer NOT NULL,
    generation integer NOT NULL,
    provider_key text NOT NULL,
    fingerprint text NOT NULL,
    input text,
    output text,
    error text,
    reason text,
    flag text,
    workflow_id text,
    created_at double precision NOT NULL,
    updated_at double precision NOT NULL,
    version bigint NOT NULL,
    waiters text,
    detail text NOT NULL,
    due_at double precision,
    extra_detail text,
    extra_flags text,
    reference text
);
CREATE TABLE public.counterfoil_request_items (
    request_id text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL COLLATE pg_catalog."C",
    seen text NOT NULL,
    result text NOT NULL,
    value text
);
CREATE TABLE public.counterfoil_requests (
    request_id text NOT NULL COLLATE pg_catalog."C",
    action text NOT NULL,
    state text NOT NULL,
    reason text NOT NULL,
    asked_by text NOT NULL,
    asked_at double precision NOT NULL,
    needs_approval boolean NOT NULL,
    orphans boolean NOT NULL,
    answered_by text,
    lease_until double precision
);
CREATE TABLE public.counterfoil_settings (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.counterfoil_shadow_misses (
    command text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    tries bigint NOT NULL
);
CREATE TABLE public.counterfoil_version (
    version_num character varying(32) NOT NULL
);
ALTER TABLE ONLY public.counterfoil_decisions ALTER COLUMN "position" SET DEFAULT nextval('public.counterfoil_decisions_position_seq'::regclass);
ALTER TABLE ONLY public.counterfoil_delay_outbox ALTER COLUMN number SET DEFAULT nextval('public.counterfoil_delay_outbox_number_seq'::regclass);
INSERT INTO public.counterfoil_attempts VALUES ('mend:busy-1', 1, 1, 'first', 'FAILED_RETRYABLE', 'fbe5a6647af5e944dc5c78ba61c12437', 1798699281.618205, 1798699281.619679, NULL, '"RetryableFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('mend:lost-1', 1, 1, 'first', 'FAILED_RETRYABLE', 'bfc72ad1ca5b2950d1f49191323c4dc2', 1798699282.668722, 1798699284.698964, 'a lookup found no trace of the write', '"TimeoutError"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('charge:busy-retried', 1, 1, 'first', 'FAILED_RETRYABLE', '69679f769ab14f3f9b8751d6dd7396f1', 1798699290.578738, 1798699290.580238, NULL, '"RetryableFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('charge:busy-woken', 1, 1, 'first', 'FAILED_RETRYABLE', '41e52c4bdb23807697f2459e6badbf6c', 1798699291.175399, 1798699291.176884, NULL, '"RetryableFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('charge:busy-many', 1, 1, 'first', 'FAILED_RETRYABLE', '2888fdbe79b0a00ff265a9efd281f771', 1798699291.485862, 1798699291.490258, NULL, '"RetryableFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('charge:busy-orphan', 1, 1, 'first', 'FAILED_RETRYABLE', '083e032bd0c70dad33393aeb9a4461e1', 1798699288.859217, 1798699288.860599, NULL, '"RetryableFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('charge:declined-2', 1, 1, 'first', 'DLQ', '9dfb54f18a564481db9798cae54891e1', 1798699285.763084, 1798699285.764721, NULL, '"TerminalFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('pay:first', 1, 1, 'first', 'UNDONE', '4333ca76291b085dece3449fb4c06f34', 1798699295.595707, 1798699296.002961, 'pay.undo:first:1 reversed it', NULL, '"first 4333ca76291b085dece3449fb4c06f34"');
INSERT INTO public.counterfoil_awaits VALUES ('approval:answered', 'approval', 'COMPLETED', 1798699292.876281, 1798699292.956505, 1798699892.876, NULL, NULL, 'null', 'null
null', 'true', NULL, NULL, 4, NULL, '{"opener": ["default", "awaited"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": ["10867569c2a5f00e:", "operator", "on call", 1798699292.956505], "reserve_stamp": null, "taken": true, "refused": null}');
INSERT INTO public.counterfoil_awaits VALUES ('approval:late', 'approval', 'TIMED_OUT', 1798699292.982835, 1798699293.998241, 1798699293.983, NULL, NULL, 'null', 'null
null', NULL, NULL, NULL, 2, NULL, '{"opener": ["default", "awaited"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": null, "reserve_stamp": null, "taken": false, "refused": null}');
INSERT INTO public.counterfoil_awaits VALUES ('approval:open', 'approval', 'OPEN', 1798699294.150934, 1798699294.150934, 4952299294.151, 'finance', NULL, 'null', 'null
null', NULL, NULL, NULL, 1, '[["default", "still_waiting"]]', '{"opener": ["default", "still_waiting"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": null, "reserve_stamp": null, "taken": false, "refused": null}');
INSERT INTO public.counterfoil_awaits VALUES ('check:23bf0d244a4cb62c85fc3aa0-0', 'check', 'COMPLETED', 1798699294.547956, 1798699294.559775, 1798699894.548, NULL, NULL, '"piped ac8c70fd6118d5d69d554f363caf121e"', 'null
null', '"checked"', NULL, NULL, 4, NULL, '{"opener": ["default", "pipeline"], "terms": [{}, "interaction-id", "interaction-api", false], "stamp": ["09fd3a80243b21e0:", "operator", "on call", 1798699294.559775], "reserve_stamp": null, "taken": true, "refused": null}');
INSERT INTO public.counterfoil_awaits VALUES ('tool-approval:charge:70ba54f80085b76501f957320a2127bf', 'tool-approval', 'COMPLETED', 1798699302.173394, 1798699302.189322, 4952299302.173, NULL, NULL, '{"arguments":{"payment":{"cents":200,"order_id":"approved"}},"command":"charge"}', 'null
null', '{"approved":true}', NULL, NULL, 4, NULL, '{"opener": ["default", "tool_calls"], "terms": [{"properties": {"approved": {"type": "boolean"}}, "required": ["approved"], "type": "object"}, "interaction-id", "interaction-api", false], "stamp": ["5ae1d6bad26d19ac:", "operator", "on call", 1798699302.189322], "reserve_stamp": null, "taken": true, "refused": null}');
INSERT INTO public.counterfoil_decisions VALUES ('mend:lost-1', 1, 'not_found', 'lookup', 1798699284.698964, 'a lookup found no trace of the write', NULL, 1);
INSERT INTO public.counterfoil_decisions VALUES ('charge:busy-retried', 1, 'retry', 'a signal', 1798699290.72683, '', NULL, 2);
INSERT INTO public.counterfoil_decisions VALUES ('charge:lost-resolved', 1, 'happened', 'a signal', 1798699291.029077, '', NULL, 3);
INSERT INTO public.counterfoil_decisions VALUES ('charge:busy-woken', 1, 'retry', 'on call', 1798699291.242996, 'up', NULL, 4);
INSERT INTO public.counterfoil_decisions VALUES ('charge:busy-many', 1, 'retry', 'a signal', 1798699292.751105, '', NULL, 5);
INSERT INTO public.counterfoil_decisions VALUES ('charge:busy-orphan', 1, 'retry', 'on call', 1798699294.229161, '', NULL, 6);
INSERT INTO public.counterfoil_decisions VALUES ('charge:declined-2', 1, 'redo', 'on call', 1798699294.251885, 'new card', '{"cents":100,"order_id":"declined-2"}', 7);
INSERT INTO public.counterfoil_decisions VALUES ('charge:lost-3', 1, 'happened', 'on call', 1798699294.375345, '', NULL, 8);
INSERT INTO public.counterfoil_decisions VALUES ('pay:returned', 1, 'undo', 'saga_completed', 1798699295.399096, '', NULL, 9);
INSERT INTO public.counterfoil_decisions VALUES ('pay:returned', 1, 'undone', 'worker', 1798699295.449575, 'pay.undo:returned:1', NULL, 10);
INSERT INTO public.counterfoil_decisions VALUES ('pay:declined-pay', 1, 'let_go', 'saga_failed', 1798699295.850308, 'its saga failed', NULL, 11);
INSERT INTO public.counterfoil_decisions VALUES ('pay:second', 1, 'let_go', 'saga_failed', 1798699295.858117, 'its saga failed', NULL, 12);
INSERT INTO public.counterfoil_decisions VALUES ('pay:third', 1, 'let_go', 'saga_failed', 1798699295.858117, 'its saga failed', NULL, 13);
INSERT INTO public.counterfoil_decisions VALUES ('pay:first', 1, 'let_go', 'saga_failed', 1798699295.865789, 'its saga failed', NULL, 14);
INSERT INTO public.counterfoil_decisions VALUES ('pay:second', 1, 'undone', 'worker', 1798699295.904009, 'pay.undo:second:1', NULL, 15);
INSERT INTO public.counterfoil_decisions VALUES ('pay:third', 1, 'undone', 'worker', 1798699295.904009, 'pay.undo:third:1', NULL, 16);
INSERT INTO public.counterfoil_decisions VALUES ('pay:first', 1, 'undone', 'worker', 1798699296.002961, 'pay.undo:first:1', NULL, 17);
INSERT INTO public.counterfoil_decisions VALUES ('pay:first', 1, 'again', 'saga_failed', 1798699296.09564, 'it was asked for again after it had been undone', '{"cents":100,"order_id":"first"}', 18);
INSERT INTO public.counterfoil_decisions VALUES ('charge:lost-shipping', 1, 'let_go', 'saga_held_back', 1798699297.367748, 'its saga failed', NULL, 19);
INSERT INTO public.counterfoil_decisions VALUES ('pay:before-shipping', 1, 'let_go', 'saga_held_back', 1798699297.373329, 'its saga failed', NULL, 20);
INSERT INTO public.counterfoil_decisions VALUES ('pay:lost-pay', 1, 'let_go', 'saga_cancelled', 1798699297.536227, 'its saga failed', NULL, 21);
INSERT INTO public.counterfoil_decisions VALUES ('transfer:observed', 1, 'observed_happened', 'root', 1798699297.643644, 'applied, reference tr-observed, receipt r3', NULL, 22);
INSERT INTO public.counterfoil_decisions VALUES ('transfer:before-its-call', 1, 'observed_happened', 'root', 1798699297.781222, 'applied', NULL, 23);
INSERT INTO public.counterfoil_decisions VALUES ('payout:b1', 1, 'different', 'workflow nightly', 1798699303.351244, 'the ledger has another cents', NULL, 24);
INSERT INTO public.counterfoil_decisions VALUES ('charge:shadowed', 1, 'repeated', 'shadow mode', 1798699303.658436, 'shadow made the write again', '"shadowed b20d7676a396953a9c7b39046763f172"', 25);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:waiting', 1, 1, 'SCHEDULED', 1798699290.036725, 4952299289.887411, 'promises/0/0b6ab3e1dfe74eaa8f9a65ead06a545d', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:cancelled', 1, 1, 'SCHEDULED', 1798699290.153865, 1798785690.071122, 'promises/0/799ed88e79f64364ad3539a40c8ed418', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:due', 1, 1, 'SCHEDULED', 1798699290.267232, 1798699290.169406, 'promises/0/846d1fb28fd941b49f111694d37f7efe', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:due', 2, 1, 'PUBLISHING', 1798699290.280295, 1798699290.169406, NULL, NULL, NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:due', 3, 1, 'PUBLISHED', 1798699290.288088, 1798699290.169406, NULL, NULL, NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:cancelled', 2, 1, 'SUPERSEDED', 1798699290.407027, 1798785690.071122, 'promises/0/0c4815543d034479a74a23096b400f9a', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:cancelled', 2, 2, 'SCHEDULED', 1798699290.407027, 1798872090.302059, 'promises/0/0c4815543d034479a74a23096b400f9a', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:cancelled', 3, 2, 'CANCELED', 1798699290.518616, 1798872090.302059, 'promises/0/c17ceefa2981494a9d4988e4a1b398b5', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_log VALUES ('promises/0', 1, 'promises/0/0b6ab3e1dfe74eaa8f9a65ead06a545d', 'promises/0/charge:waiting', '308df8fc35a6a7bfba290657a7d6234ab22cb06d4c50b57781503e9f929032cf', 1798699289.922354, 1801291289.887411, 378, NULL, 'SCHEDULED', 1, 1);
INSERT INTO public.counterfoil_delay_log VALUES ('promises/0', 2, 'promises/0/799ed88e79f64364ad3539a40c8ed418', 'promises/0/charge:cancelled', 'fbde6e0abcd28779d4bc9b7cda5219352b2cd9dfcbae4b7ac458475555aab2ea', 1798699290.096715, 1801291290.071122, 382, NULL, 'SCHEDULED', 1, 1);
INSERT INTO public.counterfoil_delay_log VALUES ('promises/0', 3, 'promises/0/846d1fb28fd941b49f111694d37f7efe', 'promises/0/charge:due', 'fd222ba1c28b97a908da7e7e6d925e375daa884cb7554e88d972544eab3374a6', 1798699290.194216, 1801291290.169406, 370, NULL, 'SCHEDULED', 1, 1);
INSERT INTO public.counterfoil_delay_log VALUES ('promises/0', 4, 'promises/0/0c4815543d034479a74a23096b400f9a', 'promises/0/charge:cancelled', '482468b8ae1c64cfd3a909435f2ee1760d91e6a866ff2caac0e7ac18d7a59bfc', 1798699290.329057, 1801291290.302059, 296, NULL, 'RESCHEDULED', 2, 2);
INSERT INTO public.counterfoil_delay_log VALUES ('promises/0', 5, 'promises/0/c17ceefa2981494a9d4988e4a1b398b5', 'promises/0/charge:cancelled', 'a4aa226b1687f006b60b5803c207ea8788145ee90bb8bf3821b006cebadfe0e8', 1798699290.437861, 1801291290.425582, 263, NULL, 'CANCELED', 3, 2);
INSERT INTO public.counterfoil_delay_messages VALUES ('promises/0/charge:waiting', 'promises/0', 'charge', 'default', 'SCHEDULED', 1, 1, 4952299289.887411, NULL, 4952299289.887411, 1798699290.036725, NULL, NULL, NULL, false, NULL, '{"cents":100,"order_id":"waiting"}');
INSERT INTO public.counterfoil_delay_messages VALUES ('promises/0/charge:due', 'promises/0', 'charge', 'default', 'PUBLISHED', 3, 1, 1798699290.169406, NULL, NULL, 1798699290.288088, 'charge:due', 2, 1, false, NULL, NULL);
INSERT INTO public.counterfoil_delay_messages VALUES ('promises/0/charge:cancelled', 'promises/0', 'charge', 'default', 'CANCELED', 3, 2, 1798872090.302059, NULL, NULL, 1798699290.518616, NULL, NULL, NULL, false, NULL, NULL);
INSERT INTO public.counterfoil_delay_partitions VALUES ('promises/0', 5);
INSERT INTO public.counterfoil_delay_shards VALUES ('promises/0', 1, 5, 4952299289.887411, 0);
INSERT INTO public.counterfoil_delay_usage VALUES ('tenant', 'default', 'promises/0', 1);
INSERT INTO public.counterfoil_delay_usage VALUES ('route', 'promises/charge', 'promises/0', 1);
INSERT INTO public.counterfoil_evidence VALUES ('af8c9028d5afa3ff3d12fa88107d3a7f', 'happened', NULL, NULL, NULL, 'tr-early', NULL, 'bank', '"paid"', 1798699297.777278);
INSERT INTO public.counterfoil_findings VALUES ('payout:b1', 'different', 'payout', 'the ledger has another cents', 1798699303.35881, NULL, NULL, NULL);
INSERT INTO public.counterfoil_findings VALUES ('payout:not-ours', 'extra', 'payout', 'the ledger has it, and the store has no record', 1798699303.3594, 1798699303.398443, 'finance', 'paid by hand');
INSERT INTO public.counterfoil_gates VALUES ('limit:bank', 4006766764823, 1798699296.005689, 1798785702.054861, '{"next_at": 1798699302.054861, "retry_at": 0.0, "shares": {}, "cause": "rate", "holds_until": 1798699296.005689, "settings": "100 in 1 s, 2 at once", "commands": ["payout"]}');
INSERT INTO public.counterfoil_gates VALUES ('pause:book', 280448609980483, 1000000000000, 1000000000000, '{"since": 1798699302.072947, "by": "on call", "reason": "month end"}');
INSERT INTO public.counterfoil_records VALUES ('charge:coded', 'charge', 'SUCCEEDED', 1, 1, 'ea4905a5c115a347da1a15bf82c748ee', 'v2:a061ba90e35fcb7ca11cfab1cb7326a0:56d89472a097cb6b30a8de860811b898', '#["default", "coded", true, "CloKHAoIZW5jb2RpbmcSEGJpbmFyeS9lbmNyeXB0ZWQSOqdDVisyXM3h4/a/pHaH31pRrwbGsfiteIzc/CiKZuH6LKaFFh/A/60AUsnCNpJp3aCKz/RcLsHCdhI="]', '#["default", "coded", true, "CmIKHAoIZW5jb2RpbmcSEGJpbmFyeS9lbmNyeXB0ZWQSQqdDVisyXM3h4/a/pHaH31pRrwbGsfiteIzUpWmGZ+rqf+HeExbA5u5aQ5yWcawzjbXUjKZSe5HEMldc5EnX5g2NLQ=="]', NULL, NULL, NULL, 'coded', 1798699281.027687, 1798699281.0339653, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad4-e863-770b-b533-57c20405343e/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d0",1798699281.027687,1798699341.027687,"01a2cad4-e863-770b-b533-57c20405343e/1","01a2cad4-e863-770b-b533-57c20405343e/1",1],"settled_by":"a9ef14a0c3a648932f62014d0"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:plain', 'charge', 'SUCCEEDED', 1, 1, '1712536fa55b4cf14805417bb6adace8', 'v2:bf4b77f3fc4b580995733e4d07093724:a778043eddddbd9c7363585f855636e2', '{"cents":100,"order_id":"plain"}', '"plain 1712536fa55b4cf14805417bb6adace8"', NULL, NULL, NULL, 'plain', 1798699281.465197, 1798699281.4671292, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad4-ebd7-7c22-9e1b-ebcec38cc1d1/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d1",1798699281.465197,1798699341.465197,"01a2cad4-ebd7-7c22-9e1b-ebcec38cc1d1/1","01a2cad4-ebd7-7c22-9e1b-ebcec38cc1d1/1",1],"settled_by":"a9ef14a0c3a648932f62014d1"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:é%3A1', 'charge', 'SUCCEEDED', 1, 1, 'd0105872cf50ec5cea4cbc3af4554022', 'v2:24e32d388d33fb05c5f7e1a1388c1b4e:5f6d75e1b12cc4251e04212328e1dece', '{"cents":100,"order_id":"\u00e9:1"}', '"\u00e9:1 d0105872cf50ec5cea4cbc3af4554022"', NULL, NULL, NULL, 'executed', 1798699281.526387, 1798699281.52751, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad4-ec50-76bc-a88f-8df35345a79f/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d2",1798699281.526387,1798699341.526387,"01a2cad4-ec50-76bc-a88f-8df35345a79f/1","01a2cad4-ec50-76bc-a88f-8df35345a79f/1",1],"settled_by":"a9ef14a0c3a648932f62014d2"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:local', 'charge', 'SUCCEEDED', 1, 1, '4af75804eafe8fa78e83ad5a1dab2ceb', 'v2:e566b356e4348d10ec448533d4c43dde:13f2f78e46e37ada988e3af369ff4444', '{"cents":100,"order_id":"local"}', '"local 4af75804eafe8fa78e83ad5a1dab2ceb"', NULL, NULL, NULL, 'executed', 1798699281.541521, 1798699281.5429523, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad4-ec50-76bc-a88f-8df35345a79f/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d3",1798699281.541521,1798699341.541521,"01a2cad4-ec50-76bc-a88f-8df35345a79f/1","01a2cad4-ec50-76bc-a88f-8df35345a79f/2",1],"settled_by":"a9ef14a0c3a648932f62014d3"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('mend:busy-1', 'mend', 'SUCCEEDED', 2, 1, 'fbe5a6647af5e944dc5c78ba61c12437', 'v2:d0a323267bb8e2907a680b61fd075106:2a4c29a2fe3c6c179c1bd7875a97bdc4', '{"cents":100,"order_id":"busy-1"}', '"busy-1 fbe5a6647af5e944dc5c78ba61c12437"', NULL, NULL, NULL, 'recovered', 1798699281.618205, 1798699282.655665, 4, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad4-ecaf-7e4c-99dd-a8ea539095dc/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d6",1798699282.651625,1798699342.651625,"01a2cad4-ecaf-7e4c-99dd-a8ea539095dc/1","01a2cad4-ecaf-7e4c-99dd-a8ea539095dc/2",1],"terms":[null,0.0,[5,0.1,2.0,300.0],null],"cause":"backoff","chain":2,"tries":1,"settled_by":"a9ef14a0c3a648932f62014d6"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('mend:lost-1', 'mend', 'SUCCEEDED', 2, 1, 'bfc72ad1ca5b2950d1f49191323c4dc2', 'v2:9caf81d42500e2dabb2f830a5d39205b:525c824aed90fb99b3ad65dbdfa924ca', '{"cents":100,"order_id":"lost-1"}', '"lost-1 bfc72ad1ca5b2950d1f49191323c4dc2"', NULL, NULL, NULL, 'recovered', 1798699282.668722, 1798699285.7005002, 9, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad4-ecaf-7e4c-99dd-a8ea539095dc/1","timeout":1.0,"claim":["a9ef14a0c3a648932f62014da",1798699285.69866,1798699286.69866,"01a2cad4-ecaf-7e4c-99dd-a8ea539095dc/1","01a2cad4-ecaf-7e4c-99dd-a8ea539095dc/6",1],"terms":[null,0.0,[5,0.1,2.0,300.0],null],"cause":"backoff","chain":2,"tries":1,"settled_by":"a9ef14a0c3a648932f62014da"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:declined-1', 'charge', 'DLQ', 1, 1, 'af9f78ff2637dfe2e9b534a402550b4d', 'v2:23bd31d9cf9cb317097c72282aa89ecd:70adc013935880013dffaa61ad08f203', '{"cents":100,"order_id":"declined-1"}', NULL, '"TerminalFailure"
"the provider said so"', NULL, NULL, 'given_up', 1798699285.738617, 1798699285.740492, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad4-fccf-7e22-a1c6-d743704ec796/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014db",1798699285.738617,1798699345.738617,"01a2cad4-fccf-7e22-a1c6-d743704ec796/1","01a2cad4-fccf-7e22-a1c6-d743704ec796/1",1]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:lost-2', 'charge', 'AMBIGUOUS', 1, 1, '5552d3e16b984456d204004621c2f9d0', 'v2:35f35754046d9671f0d1b439ba372284:23e2bfc0f68f3d16720bcf9abb9cd163', '{"cents":100,"order_id":"lost-2"}', NULL, '"TimeoutError"
"the provider said so"', NULL, NULL, 'given_up', 1798699285.785106, 1798699285.786812, 2, '[["default","given_up","01a2cad4-fccf-7e22-a1c6-d743704ec796/1","1:AMBIGUOUS"]]', '{"namespace":"default","task_queue":"promises","step":"01a2cad4-fccf-7e22-a1c6-d743704ec796/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014dd",1798699285.785106,1798699345.785106,"01a2cad4-fccf-7e22-a1c6-d743704ec796/1","01a2cad4-fccf-7e22-a1c6-d743704ec796/3",1],"unknown":[1798699285.785106,1798699345.785106,1798699285.786812,null,0,false]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:sign-1', 'charge', 'USER_ACTION_REQUIRED', 1, 1, '2615518af5f092dc7bdc7c069e535d22', 'v2:0e9fbb86b2f20434447af6f43770333a:fc7beea9dd07880a8c5c58ed5360b0c8', '{"cents":100,"order_id":"sign-1"}', NULL, '"UserActionRequired"
"the provider said so"', NULL, NULL, 'given_up', 1798699287.835154, 1798699287.836738, 2, '[["default","given_up","01a2cad4-fccf-7e22-a1c6-d743704ec796/1","1:USER_ACTION_REQUIRED"]]', '{"namespace":"default","task_queue":"promises","step":"01a2cad4-fccf-7e22-a1c6-d743704ec796/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014df",1798699287.835154,1798699347.835154,"01a2cad4-fccf-7e22-a1c6-d743704ec796/1","01a2cad4-fccf-7e22-a1c6-d743704ec796/5",1]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:lost-3', 'charge', 'SUCCEEDED', 1, 1, 'ed488a1aadedd83fa8c483c5241b7378', 'v2:81505d17244bd131b2f27b0b239b4ec4:6bb117a9c96d86da585a1bc9c7f1bf58', '{"cents":100,"order_id":"lost-3"}', '"x"', NULL, NULL, NULL, 'given_up', 1798699286.810588, 1798699294.375345, 4, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad4-fccf-7e22-a1c6-d743704ec796/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014de",1798699286.810588,1798699346.810588,"01a2cad4-fccf-7e22-a1c6-d743704ec796/1","01a2cad4-fccf-7e22-a1c6-d743704ec796/4",1]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:due', 'charge', 'SUCCEEDED', 1, 1, '6bbb5b232d7c3f659f9eb8680cd6df2c', 'v2:8e79896660308e4043937c7964447c77:8a00f74849ae932cba08b62a804d1f9b', '{"cents":100,"order_id":"due"}', '"due 6bbb5b232d7c3f659f9eb8680cd6df2c"', NULL, NULL, NULL, NULL, 1798699290.280295, 1798699290.28357, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"promises/0/charge:due","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d11",1798699290.280295,1798699350.280295,"promises/0/charge:due","",1],"settled_by":"a9ef14a0c3a648932f62014d11","managed_by":"promises/0/charge:due"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-retried', 'charge', 'SUCCEEDED', 2, 1, '69679f769ab14f3f9b8751d6dd7396f1', 'v2:78f2f2923f13274484276421fab2bd5d:89bbfe2435086ce6ccbe13b9dc90607d', '{"cents":100,"order_id":"busy-retried"}', '"busy-retried 69679f769ab14f3f9b8751d6dd7396f1"', NULL, NULL, NULL, 'retried', 1798699290.578738, 1798699290.8282592, 6, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-0fb7-7215-a94b-056559e6bb55/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d13",1798699290.827257,1798699350.827257,"01a2cad5-0fb7-7215-a94b-056559e6bb55/1","01a2cad5-0fb7-7215-a94b-056559e6bb55/3",1],"cause":"retry","chain":2,"settled_by":"a9ef14a0c3a648932f62014d13"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:lost-resolved', 'charge', 'SUCCEEDED', 1, 1, 'af93081a3e705987538a0c116bb5512d', 'v2:2ba37ea69521877f4db74f27e2f3d475:c07c95facc68998fcf60598d183fa2f4', '{"cents":100,"order_id":"lost-resolved"}', '"by hand"', NULL, NULL, NULL, 'resolved', 1798699290.936453, 1798699291.029077, 4, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-1105-798b-8b9c-a3609a7d4b68/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d14",1798699290.936453,1798699350.936453,"01a2cad5-1105-798b-8b9c-a3609a7d4b68/1","01a2cad5-1105-798b-8b9c-a3609a7d4b68/1",1]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-woken', 'charge', 'SUCCEEDED', 2, 1, '41e52c4bdb23807697f2459e6badbf6c', 'v2:4e3d19a079fbd689551085f6b7c016f2:87f1f3330880b4ac1536272d7368dcb0', '{"cents":100,"order_id":"busy-woken"}', '"busy-woken 41e52c4bdb23807697f2459e6badbf6c"', NULL, NULL, NULL, 'woken', 1798699291.175399, 1798699291.3278465, 6, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-11e1-781b-8c7c-3abc1efc88c1/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d18",1798699291.326969,1798699351.326969,"01a2cad5-11e1-781b-8c7c-3abc1efc88c1/1","01a2cad5-11e1-781b-8c7c-3abc1efc88c1/2",1],"cause":"retry","chain":2,"settled_by":"a9ef14a0c3a648932f62014d18"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:m0', 'charge', 'SUCCEEDED', 1, 1, '632f087dd92f95129af19981b6992418', 'v2:14d46f227e5bdbc8509278ead6a3ce52:d2d691fdbfbdfc9bd02ea0257342fdd8', '{"cents":100,"order_id":"m0"}', '"m0 632f087dd92f95129af19981b6992418"', NULL, NULL, NULL, 'many', 1798699291.48618, 1798699291.4895756, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-12fd-76bf-be43-edcd4e1761cd/1/1000","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d19",1798699291.48618,1798699351.48618,"01a2cad5-12fd-76bf-be43-edcd4e1761cd/1/1000","01a2cad5-12fd-76bf-be43-edcd4e1761cd/2",1],"settled_by":"a9ef14a0c3a648932f62014d19"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:m2', 'charge', 'SUCCEEDED', 1, 1, '4a2214d4bb845f0af2ad48519f0829a0', 'v2:80e2baa00e9173ef1689374a93704e1e:170d0b1912f02087f2d1b6948148d200', '{"cents":100,"order_id":"m2"}', '"m2 4a2214d4bb845f0af2ad48519f0829a0"', NULL, NULL, NULL, 'many', 1798699291.499186, 1798699291.5021627, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-12fd-76bf-be43-edcd4e1761cd/1/3","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d1e",1798699291.499186,1798699351.499186,"01a2cad5-12fd-76bf-be43-edcd4e1761cd/1/3","01a2cad5-12fd-76bf-be43-edcd4e1761cd/1",1],"settled_by":"a9ef14a0c3a648932f62014d1e"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-many', 'charge', 'SUCCEEDED', 2, 1, '2888fdbe79b0a00ff265a9efd281f771', 'v2:9b92f9f45583cced7ba63d2acb14a910:95386eb0b37e3a41c3f5b87c37c08747', '{"cents":100,"order_id":"busy-many"}', '"busy-many 2888fdbe79b0a00ff265a9efd281f771"', NULL, NULL, NULL, 'many', 1798699291.485862, 1798699292.7771814, 6, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-12fd-76bf-be43-edcd4e1761cd/1/0","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d403",1798699292.776219,1798699352.776219,"01a2cad5-12fd-76bf-be43-edcd4e1761cd/1/0","01a2cad5-12fd-76bf-be43-edcd4e1761cd/4",1],"cause":"retry","chain":2,"settled_by":"a9ef14a0c3a648932f62014d403"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:request', 'charge', 'SUCCEEDED', 1, 1, '1b44ad30dc30368cbe9a44b805560e4d', 'v2:6b0569ce4cb51f9a33c882d93cdc03e8:2ae353984145527c0c6512a2aeaedd46', '{"cents":100,"order_id":"request"}', '"request 1b44ad30dc30368cbe9a44b805560e4d"', NULL, NULL, NULL, 'awaited', 1798699292.894308, 1798699292.8952844, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-187a-744c-b9a6-56360f39cbb1/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d404",1798699292.894308,1798699352.894308,"01a2cad5-187a-744c-b9a6-56360f39cbb1/1","01a2cad5-187a-744c-b9a6-56360f39cbb1/2",1],"settled_by":"a9ef14a0c3a648932f62014d404"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('counterfoil.handoff:Next:A', 'counterfoil.handoff', 'SUCCEEDED', 1, 1, 'handoff:Next:A', 'v2:8b941e3cb9db1530562ffd7bf63713b7', '{"key":["Next","A"],"namespace":"default","task_queue":"promises","workflow":"Next"}
"A"', '"handoff:Next:A"', NULL, NULL, NULL, 'awaited', 1798699294.003782, 1798699294.0084991, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-187a-744c-b9a6-56360f39cbb1/1","timeout":10.0,"claim":["a9ef14a0c3a648932f62014d405",1798699294.003782,1798699304.003782,"01a2cad5-187a-744c-b9a6-56360f39cbb1/1","01a2cad5-187a-744c-b9a6-56360f39cbb1/7",1],"terms":[3600.0,60.0,[5,1.0,2.0,300.0],null],"own_key":"handoff:Next:A","settled_by":"a9ef14a0c3a648932f62014d405"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-cancelled', 'charge', 'FAILED_RETRYABLE', 1, 1, '6e4421719e8deb76b39ad7c278082e06', 'v2:15b0ccb9bdd943b58efc62aa3bb96580:20f4697d914630ac28bc1d2e2869b4db', '{"cents":100,"order_id":"busy-cancelled"}', NULL, '"RetryableFailure"
"the provider said so"', NULL, NULL, 'cancelled', 1798699294.06283, 1798699294.064288, 2, '[["default","cancelled","01a2cad5-1d4a-7bf8-845f-ec1b7571e8e5/1","1:FAILED_RETRYABLE"]]', '{"namespace":"default","task_queue":"promises","step":"01a2cad5-1d4a-7bf8-845f-ec1b7571e8e5/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d406",1798699294.06283,1798699354.06283,"01a2cad5-1d4a-7bf8-845f-ec1b7571e8e5/1","01a2cad5-1d4a-7bf8-845f-ec1b7571e8e5/1",1]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-orphan', 'charge', 'SUCCEEDED', 2, 1, '083e032bd0c70dad33393aeb9a4461e1', 'v2:8f3d331af27c6d3c886222320c833952:3a4d033a7ae70996ed51d240c0f9c48e', '{"cents":100,"order_id":"busy-orphan"}', '"busy-orphan 083e032bd0c70dad33393aeb9a4461e1"', NULL, NULL, NULL, 'given_up', 1798699288.859217, 1798699294.3034434, 7, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad4-fccf-7e22-a1c6-d743704ec796/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d408",1798699294.300824,1798699354.300824,"counterfoil:charge:busy-orphan:2:1798699288859/1","01a2cad5-1e1d-7bd6-b8a8-15f2be1d03f0/1",1],"cause":"retry","chain":2,"settled_by":"a9ef14a0c3a648932f62014d408"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:m1', 'charge', 'SUCCEEDED', 1, 1, '1c98a60e9e9a7503d20fad4bff606dbe', 'v2:37369340dac20ae5c61ac1fa7895c084:e7e53cb817713b9ea6eaccd63ed3e38e', '{"cents":100,"order_id":"m1"}', '"m1 1c98a60e9e9a7503d20fad4bff606dbe"', NULL, NULL, NULL, 'many', 1798699291.4895756, 1798699291.492786, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-12fd-76bf-be43-edcd4e1761cd/1/1001","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d1a",1798699291.4895756,1798699351.4895756,"01a2cad5-12fd-76bf-be43-edcd4e1761cd/1/1001","01a2cad5-12fd-76bf-be43-edcd4e1761cd/2",1],"settled_by":"a9ef14a0c3a648932f62014d1a"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-parked', 'charge', 'FAILED_RETRYABLE', 1, 1, '72ec574887fd28dfdab5b80d78eaa798', 'v2:36eb7245038f3b657a173e341ab4aaed:c14367492f5dbb5460fb02a39607966d', '{"cents":100,"order_id":"busy-parked"}', NULL, '"RetryableFailure"
"the provider said so"', NULL, NULL, 'still_waiting', 1798699294.169305, 1798699294.170808, 2, '[["default","still_waiting","01a2cad5-1dac-7afb-ad56-86efe0cffec0/1","1:FAILED_RETRYABLE"]]', '{"namespace":"default","task_queue":"promises","step":"01a2cad5-1dac-7afb-ad56-86efe0cffec0/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d407",1798699294.169305,1798699354.169305,"01a2cad5-1dac-7afb-ad56-86efe0cffec0/1","01a2cad5-1dac-7afb-ad56-86efe0cffec0/2",1]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:declined-2', 'charge', 'SUCCEEDED', 2, 2, '291f9ff50d5ff0e6124450c66137c299', 'v2:7d9bb4f2c298c3f868b5ad84c3a67c62:4867581930c02e701ae62c15950dd28c', '{"cents":200,"order_id":"declined-2"}', '"declined-2 291f9ff50d5ff0e6124450c66137c299"', NULL, NULL, NULL, 'given_up', 1798699285.763084, 1798699294.3301451, 6, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad4-fccf-7e22-a1c6-d743704ec796/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d409",1798699294.32923,1798699354.32923,"counterfoil:charge:declined-2:2:1798699285763/1","01a2cad5-1e33-74ae-a6a0-b778dcd2441b/1",1],"cause":"redo","chain":2,"redone":2,"earlier":["v2:3336da33def32de782a954ca149c671a:85068026be92ab8e0de7e86a30551fbc"],"settled_by":"a9ef14a0c3a648932f62014d409"}', NULL, '{"key_since":2,"unwritten_through":1}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:piped', 'charge', 'SUCCEEDED', 1, 1, 'ac8c70fd6118d5d69d554f363caf121e', 'v2:6c9c38cf9f922d4304b296ca2481d091', '#["default", "pipeline", false, "CkYKFgoRY291bnRlcmZvaWwtdHlwZWQSATEKFgoIZW5jb2RpbmcSCmpzb24vcGxhaW4SFHsib3JkZXJfaWQiOiJwaXBlZCJ9"]', '#["default", "pipeline", false, "CloKFgoRY291bnRlcmZvaWwtdHlwZWQSATEKFgoIZW5jb2RpbmcSCmpzb24vcGxhaW4SKCJwaXBlZCBhYzhjNzBmZDYxMThkNWQ2OWQ1NTRmMzYzY2FmMTIxZSI="]', NULL, NULL, NULL, 'pipeline', 1798699294.429826, 1798699294.4307382, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-1eb9-70c7-8267-1b7ef915f7fe/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d40a",1798699294.429826,1798699354.429826,"01a2cad5-1eb9-70c7-8267-1b7ef915f7fe/1","01a2cad5-1eb9-70c7-8267-1b7ef915f7fe/2",1],"settled_by":"a9ef14a0c3a648932f62014d40a"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('counterfoil.handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0', 'counterfoil.handoff', 'SUCCEEDED', 1, 1, 'handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0', 'v2:f6e64c2886ce96cc2c6110036a61850f', '{"key":["checked.to.subscriber","23bf0d244a4cb62c85fc3aa0-0"],"namespace":"default","task_queue":"promises","workflow":"counterfoil.pipeline"}
{"input":"checked","pipeline":"subscriber","publication":"checked"}', '"handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0"', NULL, NULL, NULL, 'pipeline', 1798699294.609066, 1798699294.61374, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-1eb9-70c7-8267-1b7ef915f7fe/1","timeout":10.0,"claim":["a9ef14a0c3a648932f62014d40b",1798699294.609066,1798699304.609066,"01a2cad5-1eb9-70c7-8267-1b7ef915f7fe/1","01a2cad5-1eb9-70c7-8267-1b7ef915f7fe/7",1],"terms":[3600.0,60.0,[5,1.0,2.0,300.0],null],"own_key":"handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0","settled_by":"a9ef14a0c3a648932f62014d40b"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:b0', 'payout', 'SUCCEEDED', 1, 1, 'e2a845d29f57cc75d47e3dfefd70839e', 'v2:01b3234a107e2c378994a77d6bfdfe2d:97f0ccf4bb3b5a2bd242a8f81f37ef4b', '{"cents":100,"order_id":"b0"}', '"b0"', NULL, NULL, NULL, 'batched', 1798699294.999788, 1798699295.0021296, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-20b8-7b55-9453-9b352882e390/1/0","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d40c",1798699294.999788,1798699354.999788,"01a2cad5-20b8-7b55-9453-9b352882e390/1/0","01a2cad5-20b8-7b55-9453-9b352882e390/1",1],"settled_by":"a9ef14a0c3a648932f62014d40c"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:b2', 'payout', 'SUCCEEDED', 1, 1, 'abc1d8346a4f6188cf4d54ac91a428f4', 'v2:a17403e63b816f6046846a4a2916338a:33adc2800d63149c016afe38d91e617f', '{"cents":100,"order_id":"b2"}', '"b2"', NULL, NULL, NULL, 'batched', 1798699294.999788, 1798699295.0021296, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-20b8-7b55-9453-9b352882e390/1/2","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d40e",1798699294.999788,1798699354.999788,"01a2cad5-20b8-7b55-9453-9b352882e390/1/2","01a2cad5-20b8-7b55-9453-9b352882e390/1",1],"settled_by":"a9ef14a0c3a648932f62014d40e"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:b3', 'payout', 'SUCCEEDED', 1, 1, '115ce39959f5ab0ad5c5a1f0ee87dc0d', 'v2:3e91a43db8a7dddf7376d0948c3cbdfb:b9aca4582bd2bef9c66505ecf8fc6614', '{"cents":100,"order_id":"b3"}', '"b3"', NULL, NULL, NULL, 'batched', 1798699294.999788, 1798699295.0021296, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-20b8-7b55-9453-9b352882e390/1/3","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d40f",1798699294.999788,1798699354.999788,"01a2cad5-20b8-7b55-9453-9b352882e390/1/3","01a2cad5-20b8-7b55-9453-9b352882e390/1",1],"settled_by":"a9ef14a0c3a648932f62014d40f"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:b4', 'payout', 'SUCCEEDED', 1, 1, '4716f1796c483ae78e6591cd71976c83', 'v2:19cdea6f5bc00b8de26db1fa48edc412:270405c4c39e5ab6db5d46c4d7710e86', '{"cents":100,"order_id":"b4"}', '"b4"', NULL, NULL, NULL, 'batched', 1798699295.009907, 1798699295.0107799, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-20b8-7b55-9453-9b352882e390/1/4","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d410",1798699295.009907,1798699355.009907,"01a2cad5-20b8-7b55-9453-9b352882e390/1/4","01a2cad5-20b8-7b55-9453-9b352882e390/1",1],"settled_by":"a9ef14a0c3a648932f62014d410"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('book:booked', 'book', 'SUCCEEDED', 1, 1, 'd2fd96130fa9912283808a4b9f6258e6', 'v2:14f0d725e78b6911ae3ae5db5aa8df33:7701cc9b82ed4ed2955027969f2ea0b7', '{"cents":100,"order_id":"booked"}', '1', NULL, NULL, NULL, 'batched', 1798699295.097638, 1798699295.123328, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-20b8-7b55-9453-9b352882e390/1","timeout":60.0,"claim":["tx-a9ef14a0c3a648932f62014d411",1798699295.097638,1798699355.097638,"01a2cad5-20b8-7b55-9453-9b352882e390/1","01a2cad5-20b8-7b55-9453-9b352882e390/2",1],"settled_by":"tx-a9ef14a0c3a648932f62014d411"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay:kept', 'pay', 'SUCCEEDED', 1, 1, 'cd585226a492c8cce445caf29dff1d77', 'v2:a9c3add0a8d89e634d8068fcd4b14147:310ec42eec6ba22372337898b3cf3a2d', '{"cents":100,"order_id":"kept"}', '"kept cd585226a492c8cce445caf29dff1d77"', NULL, NULL, NULL, 'saga_completed', 1798699295.2445602, 1798699295.250927, 3, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-21b2-7b6f-9f35-a00ddbeda4a2/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d412",1798699295.2445602,1798699355.2445602,"01a2cad5-21b2-7b6f-9f35-a00ddbeda4a2/1","01a2cad5-21b2-7b6f-9f35-a00ddbeda4a2/1",1],"settled_by":"a9ef14a0c3a648932f62014d412"}', NULL, '{"undo":{"command":"pay.undo","holders":["01a2cad5-21b2-7b6f-9f35-a00ddbeda4a2/1"],"kept":true}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:b1', 'payout', 'SUCCEEDED', 1, 1, 'fa16cb437a5d5a6815bbb49a3b9ec372', 'v2:5947eb1d0e02558e85fd921e72daddba:aeb97d8ac01ff16ebdf790be5a0221e2', '{"cents":100,"order_id":"b1"}', '"b1"', NULL, NULL, NULL, 'batched', 1798699294.999788, 1798699295.0021296, 3, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-20b8-7b55-9453-9b352882e390/1/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d40d",1798699294.999788,1798699354.999788,"01a2cad5-20b8-7b55-9453-9b352882e390/1/1","01a2cad5-20b8-7b55-9453-9b352882e390/1",1],"settled_by":"a9ef14a0c3a648932f62014d40d"}', NULL, NULL, 'different', NULL);
INSERT INTO public.counterfoil_records VALUES ('pay.undo:returned:1', 'pay.undo', 'SUCCEEDED', 1, 1, '4a02193e278629e21573b3ca8ebd7cd6', 'v2:4f53cda18c2baa0c0354bb5f9a3ecbe5', '{"cents":100,"order_id":"returned"}
"returned 0fed62a7c6b93770efd470057564b5d0"', '"returned 0fed62a7c6b93770efd470057564b5d0 refunded"', NULL, NULL, NULL, 'saga_completed', 1798699295.447931, 1798699295.4485974, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d414",1798699295.447931,1798699355.447931,"counterfoil.undo","",1],"settled_by":"a9ef14a0c3a648932f62014d414","managed_by":"pay:returned"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay:returned', 'pay', 'UNDONE', 1, 1, '0fed62a7c6b93770efd470057564b5d0', 'v2:33b278c26ea9429e4dd7c9ee2201e8a4:1c3f2737af8470f7203f7ce4a9f41279', '{"cents":100,"order_id":"returned"}', '"returned 0fed62a7c6b93770efd470057564b5d0"', NULL, 'pay.undo:returned:1 reversed it', NULL, 'saga_completed', 1798699295.301191, 1798699295.449575, 6, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-21b2-7b6f-9f35-a00ddbeda4a2/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d413",1798699295.301191,1798699355.301191,"01a2cad5-21b2-7b6f-9f35-a00ddbeda4a2/1","01a2cad5-21b2-7b6f-9f35-a00ddbeda4a2/2",1],"settled_by":"a9ef14a0c3a648932f62014d413"}', NULL, '{"undo":{"command":"pay.undo","released":["01a2cad5-21b2-7b6f-9f35-a00ddbeda4a2/1","01a2cad5-21b2-7b6f-9f35-a00ddbeda4a2/1/undo"],"unwanted_at":1798699295.399096,"begun":true,"reversed":true}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay:declined-pay', 'pay', 'UNDONE', 1, 1, 'e37177fc3509830218cc169e2e066a65', 'v2:8038af04b7142abf5872b52238c6c59a:93e659b30239da2868e0b1fb2f5623ba', '{"cents":100,"order_id":"declined-pay"}', NULL, '"TerminalFailure"
"the provider said so"', NULL, NULL, 'saga_failed', 1798699295.799541, 1798699295.850308, 3, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-2312-7120-8ad9-11926262e76f/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d418",1798699295.799541,1798699355.799541,"01a2cad5-2312-7120-8ad9-11926262e76f/1","01a2cad5-2312-7120-8ad9-11926262e76f/3",1]}', NULL, '{"undo":{"command":"pay.undo","released":["01a2cad5-2312-7120-8ad9-11926262e76f/1"],"unwanted_at":1798699295.850308}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay.undo:first:1', 'pay.undo', 'SUCCEEDED', 1, 1, '14c56666da551eb6b8126e8beb443cb6', 'v2:4f53cda18c2baa0c0354bb5f9a3ecbe5', '{"cents":100,"order_id":"first"}
"first 4333ca76291b085dece3449fb4c06f34"', '"first 4333ca76291b085dece3449fb4c06f34 refunded"', NULL, NULL, NULL, 'saga_failed', 1798699296.00061, 1798699296.001598, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d41b",1798699296.00061,1798699356.00061,"counterfoil.undo","",1],"settled_by":"a9ef14a0c3a648932f62014d41b","managed_by":"pay:first"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay.undo:second:1', 'pay.undo', 'SUCCEEDED', 1, 1, 'd0d08c8b7ccc7388e3e0f24df18e3f8a', 'v2:4f53cda18c2baa0c0354bb5f9a3ecbe5', '{"cents":100,"order_id":"second"}
"second bdd442e792162ade7a9d25533e21510e"', '"second bdd442e792162ade7a9d25533e21510e refunded"', NULL, NULL, NULL, 'saga_failed', 1798699295.901081, 1798699295.902321, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d419",1798699295.901081,1798699355.901081,"counterfoil.undo","",1],"settled_by":"a9ef14a0c3a648932f62014d419","managed_by":"pay:second"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay.undo:third:1', 'pay.undo', 'SUCCEEDED', 1, 1, '0b0cfc1ea27f493268eb4e91fd08b053', 'v2:4f53cda18c2baa0c0354bb5f9a3ecbe5', '{"cents":100,"order_id":"third"}
"third 5364c883bad6427ad51790c3fbe77cea"', '"third 5364c883bad6427ad51790c3fbe77cea refunded"', NULL, NULL, NULL, 'saga_failed', 1798699295.901081, 1798699295.902321, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d41a",1798699295.901081,1798699355.901081,"counterfoil.undo","",1],"settled_by":"a9ef14a0c3a648932f62014d41a","managed_by":"pay:third"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay:second', 'pay', 'UNDONE', 1, 1, 'bdd442e792162ade7a9d25533e21510e', 'v2:d7a212dd94e81d7aa13794e24bc5ea95:3b968b88398dd890e710f89cbb141fc6', '{"cents":100,"order_id":"second"}', '"second bdd442e792162ade7a9d25533e21510e"', NULL, 'pay.undo:second:1 reversed it', NULL, 'saga_failed', 1798699295.699577, 1798699295.904009, 5, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-2312-7120-8ad9-11926262e76f/1/0","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d416",1798699295.699577,1798699355.699577,"01a2cad5-2312-7120-8ad9-11926262e76f/1/0","01a2cad5-2312-7120-8ad9-11926262e76f/2",1],"settled_by":"a9ef14a0c3a648932f62014d416"}', NULL, '{"undo":{"command":"pay.undo","released":["01a2cad5-2312-7120-8ad9-11926262e76f/1/0"],"unwanted_at":1798699295.858117,"begun":true,"reversed":true}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay:third', 'pay', 'UNDONE', 1, 1, '5364c883bad6427ad51790c3fbe77cea', 'v2:347e14a03eea258e76d4551a62fb6b05:cc3d65718f8c89512ec3a674b157834f', '{"cents":100,"order_id":"third"}', '"third 5364c883bad6427ad51790c3fbe77cea"', NULL, 'pay.undo:third:1 reversed it', NULL, 'saga_failed', 1798699295.699577, 1798699295.904009, 5, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-2312-7120-8ad9-11926262e76f/1/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d417",1798699295.699577,1798699355.699577,"01a2cad5-2312-7120-8ad9-11926262e76f/1/1","01a2cad5-2312-7120-8ad9-11926262e76f/2",1],"settled_by":"a9ef14a0c3a648932f62014d417"}', NULL, '{"undo":{"command":"pay.undo","released":["01a2cad5-2312-7120-8ad9-11926262e76f/1/1"],"unwanted_at":1798699295.858117,"begun":true,"reversed":true}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay:first', 'pay', 'SUCCEEDED', 2, 2, '3bc5117d5002eb73b36ac8da3730905d', 'v2:3d10121665b1b8dac32f46ee911dde13:15eba87b9804083555909bcbf9817e34', '{"cents":100,"order_id":"first"}', '"first 3bc5117d5002eb73b36ac8da3730905d"', NULL, NULL, NULL, 'saga_failed', 1798699295.595707, 1798699296.0988593, 7, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-2312-7120-8ad9-11926262e76f/2","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d41c",1798699296.09564,1798699356.09564,"01a2cad5-2312-7120-8ad9-11926262e76f/2","01a2cad5-2312-7120-8ad9-11926262e76f/9",1],"cause":"redo","chain":2,"redone":2,"settled_by":"a9ef14a0c3a648932f62014d41c"}', NULL, '{"key_since":2,"undo":{"command":"pay.undo","holders":["01a2cad5-2312-7120-8ad9-11926262e76f/2"],"kept":true,"former":["01a2cad5-2312-7120-8ad9-11926262e76f/1"]}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:lost-shipping', 'charge', 'AMBIGUOUS', 1, 1, 'f6d801993fa630718790d31acfeafa49', 'v2:cf989770068a8f94064c5d948cd96c9a:254bcb079089e50940ac3c5cfa01d9e4', '{"cents":100,"order_id":"lost-shipping"}', NULL, '"TimeoutError"
"the provider said so"', NULL, NULL, 'saga_held_back', 1798699296.347982, 1798699296.349731, 3, '[["default","saga_held_back","01a2cad5-259c-7393-90aa-c1ec516aa5b6/1","1:AMBIGUOUS"]]', '{"namespace":"default","task_queue":"promises","step":"01a2cad5-259c-7393-90aa-c1ec516aa5b6/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d41e",1798699296.347982,1798699356.347982,"01a2cad5-259c-7393-90aa-c1ec516aa5b6/1","01a2cad5-259c-7393-90aa-c1ec516aa5b6/2",1],"unknown":[1798699296.347982,1798699356.347982,1798699296.349731,null,0,false]}', NULL, '{"undo":{"released":["01a2cad5-259c-7393-90aa-c1ec516aa5b6/1"],"unwanted_at":1798699297.367748,"look_at":1798699297.367748}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay:lost-pay', 'pay', 'AMBIGUOUS', 1, 1, 'e3967f5ac8d209ee02ab7a89906ae251', 'v2:04d359a3c03490491d01c09f4a743ff0:131adcbbc1a4ad886d861cda8246c2fa', '{"cents":100,"order_id":"lost-pay"}', NULL, '"TimeoutError"
"the provider said so"', NULL, NULL, 'saga_cancelled', 1798699297.458958, 1798699297.460515, 3, '[["default","saga_cancelled","01a2cad5-2a7e-7d8d-a9ee-9a53bbafcbb5/1","1:AMBIGUOUS"]]', '{"namespace":"default","task_queue":"promises","step":"01a2cad5-2a7e-7d8d-a9ee-9a53bbafcbb5/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d41f",1798699297.458958,1798699357.458958,"01a2cad5-2a7e-7d8d-a9ee-9a53bbafcbb5/1","01a2cad5-2a7e-7d8d-a9ee-9a53bbafcbb5/1",1],"unknown":[1798699297.458958,1798699357.458958,1798699297.460515,null,0,false]}', NULL, '{"undo":{"command":"pay.undo","released":["01a2cad5-2a7e-7d8d-a9ee-9a53bbafcbb5/1"],"unwanted_at":1798699297.536227,"look_at":1798699297.536227}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('transfer:observed', 'transfer', 'SUCCEEDED', 1, 1, 'f572305b8afa4f841d544dc60c7a60ca', 'v2:cb3e9ba3e1aaa91b452b7bbada59f860:1657728463aa60eb66493fe772b1b810', '{"cents":100,"order_id":"observed"}', '"paid"', NULL, NULL, NULL, 'accepted', 1798699297.584382, 1798699297.643644, 4, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-2b0e-7bdb-a960-de2faedba9d3/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d420",1798699297.584382,1798699357.584382,"01a2cad5-2b0e-7bdb-a960-de2faedba9d3/1","01a2cad5-2b0e-7bdb-a960-de2faedba9d3/1",1],"settled_by":"evidence","may_finish_later":true}', NULL, '{"accepted_until":4952299297.586042,"observed":[["happened",1,null,"tr-observed","r3",true]]}', NULL, 'tr-observed');
INSERT INTO public.counterfoil_records VALUES ('transfer:before-its-call', 'transfer', 'SUCCEEDED', 1, 1, 'c2e6c27956e9643343f27e2ec71a9683', '', NULL, '"paid"', NULL, 'the provider reported it before any caller asked for it', NULL, NULL, 1798699297.781222, 1798699297.781222, 1, NULL, '{"settled_by":"evidence"}', NULL, '{"unclaimed":true,"observed":[["happened",1,null,null,null,true]]}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('transfer:open', 'transfer', 'ACCEPTED', 1, 1, '3e161c71b002c5d2243d4d12979f9361', 'v2:e4c03818af21f8da778bc8d1f0b7f642:4115bcbde99f8c30fe6060c909f8746a', '{"cents":100,"order_id":"open"}', NULL, NULL, 'the provider has accepted it, and has not finished it', NULL, 'still_accepted', 1798699297.715887, 1798699297.717439, 5, '[["default","still_accepted","01a2cad5-2b95-7137-ac4a-6001a379f314/1","1:ACCEPTED"]]', '{"namespace":"default","task_queue":"promises","step":"01a2cad5-2b95-7137-ac4a-6001a379f314/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d422",1798699297.715887,1798699357.715887,"01a2cad5-2b95-7137-ac4a-6001a379f314/1","01a2cad5-2b95-7137-ac4a-6001a379f314/1",1],"unknown":[1798699297.715887,1798699357.715887,0.0,null,1,false],"rest_until":1798699304.502137,"may_finish_later":true}', 4952299297.717439, '{"accepted_until":4952299297.717439}', NULL, 'tr-open');
INSERT INTO public.counterfoil_records VALUES ('payout:paused', 'payout', 'SUCCEEDED', 1, 1, 'f4a65272d3a23b947b656a70b1014e81', 'v2:fc2c7f2513831748581776def38c320d:1f8a88210ba18092e94e7d5482b43370', '{"cents":100,"order_id":"paused"}', '"paused f4a65272d3a23b947b656a70b1014e81"', NULL, NULL, NULL, 'paused', 1798699301.8768198, 1798699301.8780003, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-37b9-7cc5-a9d5-1604fe223fc8/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d427",1798699301.8768198,1798699361.8768198,"01a2cad5-37b9-7cc5-a9d5-1604fe223fc8/1","01a2cad5-37b9-7cc5-a9d5-1604fe223fc8/2",1],"settled_by":"a9ef14a0c3a648932f62014d427"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:p0', 'payout', 'SUCCEEDED', 1, 1, 'c773124daa7514ddf1aea6dcdd9b1f98', 'v2:8c0bcb5be180d0ed7968a36eac7d3645:d608a2b375c9696c04955ce9fb22ccfa', '{"cents":100,"order_id":"p0"}', '"p0"', NULL, NULL, NULL, 'paused_many', 1798699302.025699, 1798699302.0284545, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-381e-7d13-a069-89eb9065cc8d/1/0","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d428",1798699302.025699,1798699362.025699,"01a2cad5-381e-7d13-a069-89eb9065cc8d/1/0","01a2cad5-381e-7d13-a069-89eb9065cc8d/2",1],"settled_by":"a9ef14a0c3a648932f62014d428"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:p1', 'payout', 'SUCCEEDED', 1, 1, '7d28c33bf3f1aada57e35f5120a43b4c', 'v2:0ea9f7cba87807ae6c49844548ed2018:761cd9cdb99e0290758450eec0bbcf7e', '{"cents":100,"order_id":"p1"}', '"p1"', NULL, NULL, NULL, 'paused_many', 1798699302.048896, 1798699302.0514026, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-381e-7d13-a069-89eb9065cc8d/1/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d429",1798699302.048896,1798699362.048896,"01a2cad5-381e-7d13-a069-89eb9065cc8d/1/1","01a2cad5-381e-7d13-a069-89eb9065cc8d/3",1],"settled_by":"a9ef14a0c3a648932f62014d429"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:p2', 'payout', 'SUCCEEDED', 1, 1, 'd6943056d08adb2de4474cf458a409a8', 'v2:17a105cba2d2f7ea6871320fe72d5984:b95e0950c522bbe59245e351295f393a', '{"cents":100,"order_id":"p2"}', '"p2"', NULL, NULL, NULL, 'paused_many', 1798699302.048896, 1798699302.0514026, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-381e-7d13-a069-89eb9065cc8d/1/2","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d42a",1798699302.048896,1798699362.048896,"01a2cad5-381e-7d13-a069-89eb9065cc8d/1/2","01a2cad5-381e-7d13-a069-89eb9065cc8d/3",1],"settled_by":"a9ef14a0c3a648932f62014d42a"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:tool', 'charge', 'SUCCEEDED', 1, 1, '9fe8969827a2c06900786f8495a04e8f', 'v2:ac6b9d8e7a6b0a92d0411adb0f25f1c3:24c8f08baee92a16abb8fd6b2665cba8', '{"cents":100,"order_id":"tool"}', '"tool 9fe8969827a2c06900786f8495a04e8f"', NULL, NULL, NULL, 'tool_calls', 1798699302.1243062, 1798699302.1263125, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-3cbb-7790-90c7-597b6be3633b/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d42b",1798699302.1243062,1798699362.1243062,"01a2cad5-3cbb-7790-90c7-597b6be3633b/1","01a2cad5-3cbb-7790-90c7-597b6be3633b/2",1],"settled_by":"a9ef14a0c3a648932f62014d42b"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:approved', 'charge', 'SUCCEEDED', 1, 1, '7c0ae24cf6611e8be9845f448ad2de7f', 'v2:e188ad4d2d9e17e058ee5ce5bcb9ee5c:c75d4a457b178dc86cbe22df55fc9e84', '{"cents":200,"order_id":"approved"}', '"approved 7c0ae24cf6611e8be9845f448ad2de7f"', NULL, NULL, NULL, 'tool_calls', 1798699302.239758, 1798699302.240711, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-3cbb-7790-90c7-597b6be3633b/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d42d",1798699302.239758,1798699362.239758,"01a2cad5-3cbb-7790-90c7-597b6be3633b/1","01a2cad5-3cbb-7790-90c7-597b6be3633b/10",1],"settled_by":"a9ef14a0c3a648932f62014d42d"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:lost-tool', 'charge', 'AMBIGUOUS', 1, 1, 'd53c53fc5318c0f8c3c02775f98fca25', 'v2:0a9b5ac6a7ebdf19703b4d7c5e5a204d:17d77299d4a52cc460082b11bb94a584', '{"cents":100,"order_id":"lost-tool"}', NULL, '"TimeoutError"
"the provider said so"', NULL, NULL, 'tool_calls', 1798699302.270206, 1798699302.272563, 2, '[["default","tool_calls","01a2cad5-3cbb-7790-90c7-597b6be3633b/1","1:AMBIGUOUS"]]', '{"namespace":"default","task_queue":"promises","step":"01a2cad5-3cbb-7790-90c7-597b6be3633b/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d42e",1798699302.270206,1798699362.270206,"01a2cad5-3cbb-7790-90c7-597b6be3633b/1","01a2cad5-3cbb-7790-90c7-597b6be3633b/12",1],"unknown":[1798699302.270206,1798699362.270206,1798699302.272563,null,0,false]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:no-workflow', 'charge', 'SUCCEEDED', 1, 1, 'd6e39720c113fa7808da1e65992ec93b', 'v2:20a29b0c1c2655295e1eb52d1aee0ed2:4e0acfdb21f8b58442db0c2dbe01f9b6', '{"cents":100,"order_id":"no-workflow"}', '"no-workflow d6e39720c113fa7808da1e65992ec93b"', NULL, NULL, NULL, NULL, 1798699303.451433, 1798699303.4532418, 2, NULL, '{"namespace":"default","step":"effects/8d6780623264367a-0/0","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d42f",1798699303.451433,1798699363.451433,"effects/8d6780623264367a-0/0","",1],"settled_by":"a9ef14a0c3a648932f62014d42f"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay:before-shipping', 'pay', 'SUCCEEDED', 1, 1, '4d9bdb9717068dc7bfa16a47b700cc5c', 'v2:ae819031c748fede92b5e15762e870a8:8d2330c59ffc02ceb9844b00c337df8c', '{"cents":100,"order_id":"before-shipping"}', '"before-shipping 4d9bdb9717068dc7bfa16a47b700cc5c"', NULL, NULL, NULL, 'saga_held_back', 1798699296.246897, 1798699296.2483184, 13, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2cad5-259c-7393-90aa-c1ec516aa5b6/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d41d",1798699296.246897,1798699356.246897,"01a2cad5-259c-7393-90aa-c1ec516aa5b6/1","01a2cad5-259c-7393-90aa-c1ec516aa5b6/1",1],"settled_by":"a9ef14a0c3a648932f62014d41d"}', 1798699304.546325, '{"undo":{"command":"pay.undo","released":["01a2cad5-259c-7393-90aa-c1ec516aa5b6/1"],"blockers":[["charge:lost-shipping","01a2cad5-259c-7393-90aa-c1ec516aa5b6/1"]],"unwanted_at":1798699297.373329,"look_at":1798699304.546325,"waits_for":"Its undo waits until it is known whether charge:lost-shipping was made, which has no undo. Run: counterfoil show charge:lost-shipping"}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:shadowed', 'charge', 'SUCCEEDED', 1, 1, 'b20d7676a396953a9c7b39046763f172', 'v2:35fd1adf61295a85c148952628c24e37:ef8ef6171804ec9c6a848dd5cf10ad99', '{"cents":100,"order_id":"shadowed"}', '"shadowed b20d7676a396953a9c7b39046763f172"', NULL, NULL, NULL, 'shadow', 1798699303.632987, 1798699303.638488, 4, NULL, '{"namespace":"default","task_queue":"shadow","step":"01a2cad5-4266-70fb-8ae5-9d3af095aae7/1","timeout":60.0,"claim":["shadow-a9ef14a0c3a648932f62014d430",1798699303.632987,1798699363.632987,"01a2cad5-4266-70fb-8ae5-9d3af095aae7/1","01a2cad5-4266-70fb-8ae5-9d3af095aae7/1",1],"settled_by":"shadow-a9ef14a0c3a648932f62014d430"}', NULL, '{"shadow":{"tries":2,"made":2,"exposed":true}}', NULL, NULL);
INSERT INTO public.counterfoil_settings VALUES ('log_id', '633ba47203e74391b9614bc7a5de172d');
INSERT INTO public.counterfoil_version VALUES ('0009');
SELECT pg_catalog.setval('public.counterfoil_decisions_position_seq', 25, true);
SELECT pg_catalog.setval('public.counterfoil_delay_outbox_number_seq', 1, false);
ALTER TABLE ONLY public.counterfoil_attempts
    ADD CONSTRAINT counterfoil_attempts_pkey PRIMARY KEY (id, number);
ALTER TABLE ONLY public.counterfoil_awaits
    ADD CONSTRAINT counterfoil_awaits_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.counterfoil_decisions
    ADD CONSTRAINT counterfoil_decisions_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.counterfoil_delay_events
    ADD CONSTRAINT counterfoil_delay_events_pkey PRIMARY KEY (message_id, version, generation);
ALTER TABLE ONLY public.counterfoil_delay_log
    ADD CONSTRAINT counterfoil_delay_log_pkey PRIMARY KEY (shard, "position");
ALTER TABLE ONLY public.counterfoil_delay_messages
    ADD CONSTRAINT counterfoil_delay_messages_pkey PRIMARY KEY (message_id);
ALTER TABLE ONLY public.counterfoil_delay_outbox
    ADD CONSTRAINT counterfoil_delay_outbox_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.counterfoil_delay_partitions
    ADD CONSTRAINT counterfoil_delay_partitions_pkey PRIMARY KEY (shard);
ALTER TABLE ONLY public.counterfoil_delay_quotas
    ADD CONSTRAINT counterfoil_delay_quotas_pkey PRIMARY KEY (scope, name);
ALTER TABLE ONLY public.counterfoil_delay_shards
    ADD CONSTRAINT counterfoil_delay_shards_pkey PRIMARY KEY (shard);
ALTER TABLE ONLY public.counterfoil_delay_usage
    ADD CONSTRAINT counterfoil_delay_usage_pkey PRIMARY KEY (scope, name, shard);
ALTER TABLE ONLY public.counterfoil_evidence
    ADD CONSTRAINT counterfoil_evidence_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.counterfoil_findings
    ADD CONSTRAINT counterfoil_findings_pkey PRIMARY KEY (subject, finding);
ALTER TABLE ONLY public.counterfoil_gates
    ADD CONSTRAINT counterfoil_gates_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.counterfoil_incidents
    ADD CONSTRAINT counterfoil_incidents_pkey PRIMARY KEY (webhook);
ALTER TABLE ONLY public.counterfoil_records
    ADD CONSTRAINT counterfoil_records_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.counterfoil_request_items
    ADD CONSTRAINT counterfoil_request_items_pkey PRIMARY KEY (request_id, subject);
ALTER TABLE ONLY public.counterfoil_requests
    ADD CONSTRAINT counterfoil_requests_pkey PRIMARY KEY (request_id);
ALTER TABLE ONLY public.counterfoil_settings
    ADD CONSTRAINT counterfoil_settings_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.counterfoil_shadow_misses
    ADD CONSTRAINT counterfoil_shadow_misses_pkey PRIMARY KEY (command, kind);
ALTER TABLE ONLY public.counterfoil_version
    ADD CONSTRAINT counterfoil_version_pkc PRIMARY KEY (version_num);
CREATE INDEX counterfoil_attempts_provider_key ON public.counterfoil_attempts USING btree (provider_key);
CREATE INDEX counterfoil_awaits_open ON public.counterfoil_awaits USING btree (id) WHERE (state = 'OPEN'::text);
CREATE INDEX counterfoil_awaits_wake ON public.counterfoil_awaits USING btree (wake_at) WHERE (wake_at IS NOT NULL);
CREATE INDEX counterfoil_decisions_id ON public.counterfoil_decisions USING btree (id);
CREATE INDEX counterfoil_delay_log_command ON public.counterfoil_delay_log USING btree (command_id);
CREATE INDEX counterfoil_delay_messages_due ON public.counterfoil_delay_messages USING btree (shard, route, wake_at) WHERE (wake_at IS NOT NULL);
CREATE INDEX counterfoil_delay_messages_state ON public.counterfoil_delay_messages USING btree (state, message_id) WHERE (state = ANY (ARRAY['RETRY_WAIT'::text, 'PUBLISHING'::text, 'UNCERTAIN'::text, 'DEAD_LETTER'::text]));
CREATE INDEX counterfoil_delay_outbox_shard ON public.counterfoil_delay_outbox USING btree (shard, number);
CREATE INDEX counterfoil_evidence_command_id ON public.counterfoil_evidence USING btree (command_id) WHERE (command_id IS NOT NULL);
CREATE INDEX counterfoil_evidence_provider_key ON public.counterfoil_evidence USING btree (provider_key) WHERE (provider_key IS NOT NULL);
CREATE INDEX counterfoil_evidence_reference ON public.counterfoil_evidence USING btree (reference) WHERE (reference IS NOT NULL);
CREATE INDEX counterfoil_findings_open ON public.counterfoil_findings USING btree (command, finding) WHERE (dismissed_at IS NULL);
CREATE INDEX counterfoil_records_due ON public.counterfoil_records USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX counterfoil_records_flagged ON public.counterfoil_records USING btree (id) WHERE ((flag IS NOT NULL) OR (extra_flags IS NOT NULL));
CREATE INDEX counterfoil_records_flagged_age ON public.counterfoil_records USING btree (command, updated_at) WHERE ((flag IS NOT NULL) OR (extra_flags IS NOT NULL));
CREATE INDEX counterfoil_records_provider_key ON public.counterfoil_records USING btree (provider_key);
CREATE INDEX counterfoil_records_reference ON public.counterfoil_records USING btree (reference) WHERE (reference IS NOT NULL);
CREATE INDEX counterfoil_records_state ON public.counterfoil_records USING btree (state, id) WHERE (state <> 'SUCCEEDED'::text);
CREATE INDEX counterfoil_records_stopped ON public.counterfoil_records USING btree (state, command, updated_at) WHERE (state = ANY (ARRAY['AMBIGUOUS'::text, 'DLQ'::text, 'FAILED_RETRYABLE'::text, 'USER_ACTION_REQUIRED'::text]));
CREATE INDEX counterfoil_records_waited_for ON public.counterfoil_records USING btree (id) WHERE ((waiters IS NOT NULL) AND (state <> 'DISPATCHING'::text));
CREATE INDEX counterfoil_records_workflow ON public.counterfoil_records USING btree (workflow_id);
CREATE INDEX counterfoil_request_items_subject ON public.counterfoil_request_items USING btree (subject);
