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
INSERT INTO public.counterfoil_attempts VALUES ('mend:busy-1', 1, 1, 'first', 'FAILED_RETRYABLE', 'fbe5a6647af5e944dc5c78ba61c12437', 1798691473.253354, 1798691473.254975, NULL, '"RetryableFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('mend:lost-1', 1, 1, 'first', 'FAILED_RETRYABLE', 'bfc72ad1ca5b2950d1f49191323c4dc2', 1798691474.294031, 1798691476.324331, 'a lookup found no trace of the write', '"TimeoutError"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('charge:busy-retried', 1, 1, 'first', 'FAILED_RETRYABLE', '69679f769ab14f3f9b8751d6dd7396f1', 1798691482.270271, 1798691482.272198, NULL, '"RetryableFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('charge:busy-woken', 1, 1, 'first', 'FAILED_RETRYABLE', '41e52c4bdb23807697f2459e6badbf6c', 1798691482.815648, 1798691482.817224, NULL, '"RetryableFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('charge:busy-many', 1, 1, 'first', 'FAILED_RETRYABLE', '2888fdbe79b0a00ff265a9efd281f771', 1798691483.130122, 1798691483.134622, NULL, '"RetryableFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('charge:busy-orphan', 1, 1, 'first', 'FAILED_RETRYABLE', '083e032bd0c70dad33393aeb9a4461e1', 1798691480.498616, 1798691480.500059, NULL, '"RetryableFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('charge:declined-2', 1, 1, 'first', 'DLQ', '9dfb54f18a564481db9798cae54891e1', 1798691477.381813, 1798691477.383317, NULL, '"TerminalFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('pay:first', 1, 1, 'first', 'UNDONE', '4333ca76291b085dece3449fb4c06f34', 1798691487.188537, 1798691487.593416, 'pay.undo:first:1 reversed it', NULL, '"first 4333ca76291b085dece3449fb4c06f34"');
INSERT INTO public.counterfoil_awaits VALUES ('approval:answered', 'approval', 'COMPLETED', 1798691484.490906, 1798691484.53989, 1798692084.491, NULL, NULL, 'null', 'null
null', 'true', NULL, NULL, 4, NULL, '{"opener": ["default", "awaited"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": ["697e129f8f0e3611:", "operator", "on call", 1798691484.53989], "reserve_stamp": null, "taken": true, "refused": null}');
INSERT INTO public.counterfoil_awaits VALUES ('approval:late', 'approval', 'TIMED_OUT', 1798691484.576415, 1798691485.591526, 1798691485.576, NULL, NULL, 'null', 'null
null', NULL, NULL, NULL, 2, NULL, '{"opener": ["default", "awaited"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": null, "reserve_stamp": null, "taken": false, "refused": null}');
INSERT INTO public.counterfoil_awaits VALUES ('approval:open', 'approval', 'OPEN', 1798691485.738295, 1798691485.738295, 4952291485.738, 'finance', NULL, 'null', 'null
null', NULL, NULL, NULL, 1, '[["default", "still_waiting"]]', '{"opener": ["default", "still_waiting"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": null, "reserve_stamp": null, "taken": false, "refused": null}');
INSERT INTO public.counterfoil_awaits VALUES ('check:23bf0d244a4cb62c85fc3aa0-0', 'check', 'COMPLETED', 1798691486.141848, 1798691486.185744, 1798692086.142, NULL, NULL, '"piped ac8c70fd6118d5d69d554f363caf121e"', 'null
null', '"checked"', NULL, NULL, 4, NULL, '{"opener": ["default", "pipeline"], "terms": [{}, "interaction-id", "interaction-api", false], "stamp": ["354c90c506bf42dc:", "operator", "on call", 1798691486.185744], "reserve_stamp": null, "taken": true, "refused": null}');
INSERT INTO public.counterfoil_awaits VALUES ('tool-approval:charge:a32d31b0c663b1ef845cbff0ae1c1931', 'tool-approval', 'COMPLETED', 1798691494.178803, 1798691494.201106, 4952291494.179, NULL, NULL, '{"arguments":{"payment":{"cents":200,"order_id":"approved"}},"command":"charge"}', 'null
null', '{"approved":true}', NULL, NULL, 4, NULL, '{"opener": ["default", "tool_calls"], "terms": [{"properties": {"approved": {"type": "boolean"}}, "required": ["approved"], "type": "object"}, "interaction-id", "interaction-api", false], "stamp": ["a7c1b38e6e15ee58:", "operator", "on call", 1798691494.201106], "reserve_stamp": null, "taken": true, "refused": null}');
INSERT INTO public.counterfoil_decisions VALUES ('mend:lost-1', 1, 'not_found', 'lookup', 1798691476.324331, 'a lookup found no trace of the write', NULL, 1);
INSERT INTO public.counterfoil_decisions VALUES ('charge:busy-retried', 1, 'retry', 'a signal', 1798691482.366035, '', NULL, 2);
INSERT INTO public.counterfoil_decisions VALUES ('charge:lost-resolved', 1, 'happened', 'a signal', 1798691482.669491, '', NULL, 3);
INSERT INTO public.counterfoil_decisions VALUES ('charge:busy-woken', 1, 'retry', 'on call', 1798691482.883093, 'up', NULL, 4);
INSERT INTO public.counterfoil_decisions VALUES ('charge:busy-many', 1, 'retry', 'a signal', 1798691484.333091, '', NULL, 5);
INSERT INTO public.counterfoil_decisions VALUES ('charge:busy-orphan', 1, 'retry', 'on call', 1798691485.806947, '', NULL, 6);
INSERT INTO public.counterfoil_decisions VALUES ('charge:declined-2', 1, 'redo', 'on call', 1798691485.828901, 'new card', '{"cents":100,"order_id":"declined-2"}', 7);
INSERT INTO public.counterfoil_decisions VALUES ('charge:lost-3', 1, 'happened', 'on call', 1798691485.945143, '', NULL, 8);
INSERT INTO public.counterfoil_decisions VALUES ('pay:returned', 1, 'undo', 'saga_completed', 1798691486.991577, '', NULL, 9);
INSERT INTO public.counterfoil_decisions VALUES ('pay:returned', 1, 'undone', 'worker', 1798691487.043695, 'pay.undo:returned:1', NULL, 10);
INSERT INTO public.counterfoil_decisions VALUES ('pay:declined-pay', 1, 'let_go', 'saga_failed', 1798691487.440721, 'its saga failed', NULL, 11);
INSERT INTO public.counterfoil_decisions VALUES ('pay:second', 1, 'let_go', 'saga_failed', 1798691487.446315, 'its saga failed', NULL, 12);
INSERT INTO public.counterfoil_decisions VALUES ('pay:third', 1, 'let_go', 'saga_failed', 1798691487.446315, 'its saga failed', NULL, 13);
INSERT INTO public.counterfoil_decisions VALUES ('pay:first', 1, 'let_go', 'saga_failed', 1798691487.451952, 'its saga failed', NULL, 14);
INSERT INTO public.counterfoil_decisions VALUES ('pay:second', 1, 'undone', 'worker', 1798691487.494632, 'pay.undo:second:1', NULL, 15);
INSERT INTO public.counterfoil_decisions VALUES ('pay:third', 1, 'undone', 'worker', 1798691487.494632, 'pay.undo:third:1', NULL, 16);
INSERT INTO public.counterfoil_decisions VALUES ('pay:first', 1, 'undone', 'worker', 1798691487.593416, 'pay.undo:first:1', NULL, 17);
INSERT INTO public.counterfoil_decisions VALUES ('pay:first', 1, 'again', 'saga_failed', 1798691487.689036, 'it was asked for again after it had been undone', '{"cents":100,"order_id":"first"}', 18);
INSERT INTO public.counterfoil_decisions VALUES ('charge:lost-shipping', 1, 'let_go', 'saga_held_back', 1798691488.960661, 'its saga failed', NULL, 19);
INSERT INTO public.counterfoil_decisions VALUES ('pay:before-shipping', 1, 'let_go', 'saga_held_back', 1798691488.966196, 'its saga failed', NULL, 20);
INSERT INTO public.counterfoil_decisions VALUES ('pay:lost-pay', 1, 'let_go', 'saga_cancelled', 1798691489.114271, 'its saga failed', NULL, 21);
INSERT INTO public.counterfoil_decisions VALUES ('transfer:observed', 1, 'observed_happened', 'root', 1798691489.220149, 'applied, reference tr-observed, receipt r3', NULL, 22);
INSERT INTO public.counterfoil_decisions VALUES ('transfer:before-its-call', 1, 'observed_happened', 'root', 1798691489.353833, 'applied', NULL, 23);
INSERT INTO public.counterfoil_decisions VALUES ('payout:b1', 1, 'different', 'workflow nightly', 1798691495.333318, 'the ledger has another cents', NULL, 24);
INSERT INTO public.counterfoil_decisions VALUES ('charge:shadowed', 1, 'repeated', 'shadow mode', 1798691495.556744, 'shadow made the write again', '"shadowed b20d7676a396953a9c7b39046763f172"', 25);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:waiting', 1, 1, 'SCHEDULED', 1798691481.711958, 4952291481.527457, 'promises/0/ddb7ee667de342c1bd5d326bd9681f46', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:cancelled', 1, 1, 'SCHEDULED', 1798691481.834597, 1798777881.755703, 'promises/0/4d21fa2618c14df598e46d815152adf2', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:due', 1, 1, 'SCHEDULED', 1798691481.948711, 1798691481.857728, 'promises/0/eab1dd34d0d2438c94c6f5407b063102', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:due', 2, 1, 'PUBLISHING', 1798691481.966745, 1798691481.857728, NULL, NULL, NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:due', 3, 1, 'PUBLISHED', 1798691481.98027, 1798691481.857728, NULL, NULL, NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:cancelled', 2, 1, 'SUPERSEDED', 1798691482.093219, 1798777881.755703, 'promises/0/6bdd08a1fd59444a96fff1da83006005', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:cancelled', 2, 2, 'SCHEDULED', 1798691482.093219, 1798864281.961712, 'promises/0/6bdd08a1fd59444a96fff1da83006005', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:cancelled', 3, 2, 'CANCELED', 1798691482.204492, 1798864281.961712, 'promises/0/b86ad768ce904438a12f85f186f8919d', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_log VALUES ('promises/0', 1, 'promises/0/ddb7ee667de342c1bd5d326bd9681f46', 'promises/0/charge:waiting', 'ef6e83660e12014a630131c22d020165389e937e49b2b3934172815f1f3622d6', 1798691481.566404, 1801283481.527457, 378, NULL, 'SCHEDULED', 1, 1);
INSERT INTO public.counterfoil_delay_log VALUES ('promises/0', 2, 'promises/0/4d21fa2618c14df598e46d815152adf2', 'promises/0/charge:cancelled', '43bd75a385e5c8b5d8717ae9aa8db4319379e29022c402d0c2d506bc35d8b1a6', 1798691481.782412, 1801283481.755703, 382, NULL, 'SCHEDULED', 1, 1);
INSERT INTO public.counterfoil_delay_log VALUES ('promises/0', 3, 'promises/0/eab1dd34d0d2438c94c6f5407b063102', 'promises/0/charge:due', '5b9e3486848a34b7999ae1e0642afcd69017e96216fd36f0d36e2e13ac87a57f', 1798691481.884334, 1801283481.857728, 370, NULL, 'SCHEDULED', 1, 1);
INSERT INTO public.counterfoil_delay_log VALUES ('promises/0', 4, 'promises/0/6bdd08a1fd59444a96fff1da83006005', 'promises/0/charge:cancelled', '3eba2554709c9b85fe2edcaf5852d2192066e59ca254bb507e2bcfca54b178d9', 1798691481.979511, 1801283481.961712, 296, NULL, 'RESCHEDULED', 2, 2);
INSERT INTO public.counterfoil_delay_log VALUES ('promises/0', 5, 'promises/0/b86ad768ce904438a12f85f186f8919d', 'promises/0/charge:cancelled', '314cba1504ed086657e8cbd0e9862fb303a4a9902ace0c58784a352464114539', 1798691482.12381, 1801283482.110892, 263, NULL, 'CANCELED', 3, 2);
INSERT INTO public.counterfoil_delay_messages VALUES ('promises/0/charge:waiting', 'promises/0', 'charge', 'default', 'SCHEDULED', 1, 1, 4952291481.527457, NULL, 4952291481.527457, 1798691481.711958, NULL, NULL, NULL, false, NULL, '{"cents":100,"order_id":"waiting"}');
INSERT INTO public.counterfoil_delay_messages VALUES ('promises/0/charge:due', 'promises/0', 'charge', 'default', 'PUBLISHED', 3, 1, 1798691481.857728, NULL, NULL, 1798691481.98027, 'charge:due', 2, 1, false, NULL, NULL);
INSERT INTO public.counterfoil_delay_messages VALUES ('promises/0/charge:cancelled', 'promises/0', 'charge', 'default', 'CANCELED', 3, 2, 1798864281.961712, NULL, NULL, 1798691482.204492, NULL, NULL, NULL, false, NULL, NULL);
INSERT INTO public.counterfoil_delay_partitions VALUES ('promises/0', 5);
INSERT INTO public.counterfoil_delay_shards VALUES ('promises/0', 1, 5, 4952291481.527457, 0);
INSERT INTO public.counterfoil_delay_usage VALUES ('tenant', 'default', 'promises/0', 1);
INSERT INTO public.counterfoil_delay_usage VALUES ('route', 'promises/charge', 'promises/0', 1);
INSERT INTO public.counterfoil_evidence VALUES ('af8c9028d5afa3ff3d12fa88107d3a7f', 'happened', NULL, NULL, NULL, 'tr-early', NULL, 'bank', '"paid"', 1798691489.350107);
INSERT INTO public.counterfoil_findings VALUES ('payout:b1', 'different', 'payout', 'the ledger has another cents', 1798691495.337933, NULL, NULL, NULL);
INSERT INTO public.counterfoil_findings VALUES ('payout:not-ours', 'extra', 'payout', 'the ledger has it, and the store has no record', 1798691495.338274, 1798691495.370586, 'finance', 'paid by hand');
INSERT INTO public.counterfoil_gates VALUES ('pause:book', 223935934690213, 1000000000000, 1000000000000, '{"since": 1798691494.079778, "by": "on call", "reason": "month end"}');
INSERT INTO public.counterfoil_gates VALUES ('limit:bank', 157425846139031, 1798691487.60214, 1798777894.113244, '{"next_at": 1798691494.113244, "retry_at": 0.0, "shares": {}, "cause": "rate", "holds_until": 1798691487.60214, "settings": "100 in 1 s, 2 at once", "commands": ["payout"]}');
INSERT INTO public.counterfoil_records VALUES ('charge:coded', 'charge', 'SUCCEEDED', 1, 1, 'ea4905a5c115a347da1a15bf82c748ee', 'v2:a061ba90e35fcb7ca11cfab1cb7326a0:56d89472a097cb6b30a8de860811b898', '#["default", "coded", true, "CloKHAoIZW5jb2RpbmcSEGJpbmFyeS9lbmNyeXB0ZWQSOqdDVisyXM3h4/a/pHaH31pRrwbGsfiteIzc/CiKZuH6LKaFFh/A/60AUsnCNpJp3aCKz/RcLsHCdhI="]', '#["default", "coded", true, "CmIKHAoIZW5jb2RpbmcSEGJpbmFyeS9lbmNyeXB0ZWQSQqdDVisyXM3h4/a/pHaH31pRrwbGsfiteIzUpWmGZ+rqf+HeExbA5u5aQ5yWcawzjbXUjKZSe5HEMldc5EnX5g2NLQ=="]', NULL, NULL, NULL, 'coded', 1798691472.879047, 1798691472.881019, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-c4b2-7985-a147-955c846cf887/1","timeout":60.0,"claim":["9c978397a69f326d6422383b0",1798691472.879047,1798691532.879047,"01a2ca5d-c4b2-7985-a147-955c846cf887/1","01a2ca5d-c4b2-7985-a147-955c846cf887/1",1],"settled_by":"9c978397a69f326d6422383b0"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:plain', 'charge', 'SUCCEEDED', 1, 1, '1712536fa55b4cf14805417bb6adace8', 'v2:bf4b77f3fc4b580995733e4d07093724:a778043eddddbd9c7363585f855636e2', '{"cents":100,"order_id":"plain"}', '"plain 1712536fa55b4cf14805417bb6adace8"', NULL, NULL, NULL, 'plain', 1798691473.128424, 1798691473.130454, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-c686-7bb0-9196-cef7d8024e30/1","timeout":60.0,"claim":["9c978397a69f326d6422383b1",1798691473.128424,1798691533.128424,"01a2ca5d-c686-7bb0-9196-cef7d8024e30/1","01a2ca5d-c686-7bb0-9196-cef7d8024e30/1",1],"settled_by":"9c978397a69f326d6422383b1"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:é%3A1', 'charge', 'SUCCEEDED', 1, 1, 'd0105872cf50ec5cea4cbc3af4554022', 'v2:24e32d388d33fb05c5f7e1a1388c1b4e:5f6d75e1b12cc4251e04212328e1dece', '{"cents":100,"order_id":"\u00e9:1"}', '"\u00e9:1 d0105872cf50ec5cea4cbc3af4554022"', NULL, NULL, NULL, 'executed', 1798691473.184049, 1798691473.185303, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-c700-7ba1-bc73-843ded86b0e4/1","timeout":60.0,"claim":["9c978397a69f326d6422383b2",1798691473.184049,1798691533.184049,"01a2ca5d-c700-7ba1-bc73-843ded86b0e4/1","01a2ca5d-c700-7ba1-bc73-843ded86b0e4/1",1],"settled_by":"9c978397a69f326d6422383b2"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:local', 'charge', 'SUCCEEDED', 1, 1, '4af75804eafe8fa78e83ad5a1dab2ceb', 'v2:e566b356e4348d10ec448533d4c43dde:13f2f78e46e37ada988e3af369ff4444', '{"cents":100,"order_id":"local"}', '"local 4af75804eafe8fa78e83ad5a1dab2ceb"', NULL, NULL, NULL, 'executed', 1798691473.196484, 1798691473.1976511, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-c700-7ba1-bc73-843ded86b0e4/1","timeout":60.0,"claim":["9c978397a69f326d6422383b3",1798691473.196484,1798691533.196484,"01a2ca5d-c700-7ba1-bc73-843ded86b0e4/1","01a2ca5d-c700-7ba1-bc73-843ded86b0e4/2",1],"settled_by":"9c978397a69f326d6422383b3"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('mend:busy-1', 'mend', 'SUCCEEDED', 2, 1, 'fbe5a6647af5e944dc5c78ba61c12437', 'v2:d0a323267bb8e2907a680b61fd075106:2a4c29a2fe3c6c179c1bd7875a97bdc4', '{"cents":100,"order_id":"busy-1"}', '"busy-1 fbe5a6647af5e944dc5c78ba61c12437"', NULL, NULL, NULL, 'recovered', 1798691473.253354, 1798691474.2833533, 4, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-c74a-77d7-a413-8b95444447b7/1","timeout":60.0,"claim":["9c978397a69f326d6422383b6",1798691474.280567,1798691534.280567,"01a2ca5d-c74a-77d7-a413-8b95444447b7/1","01a2ca5d-c74a-77d7-a413-8b95444447b7/2",1],"terms":[null,0.0,[5,0.1,2.0,300.0],null],"cause":"backoff","chain":2,"tries":1,"settled_by":"9c978397a69f326d6422383b6"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('mend:lost-1', 'mend', 'SUCCEEDED', 2, 1, 'bfc72ad1ca5b2950d1f49191323c4dc2', 'v2:9caf81d42500e2dabb2f830a5d39205b:525c824aed90fb99b3ad65dbdfa924ca', '{"cents":100,"order_id":"lost-1"}', '"lost-1 bfc72ad1ca5b2950d1f49191323c4dc2"', NULL, NULL, NULL, 'recovered', 1798691474.294031, 1798691477.3257203, 9, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-c74a-77d7-a413-8b95444447b7/1","timeout":1.0,"claim":["9c978397a69f326d6422383ba",1798691477.32385,1798691478.32385,"01a2ca5d-c74a-77d7-a413-8b95444447b7/1","01a2ca5d-c74a-77d7-a413-8b95444447b7/6",1],"terms":[null,0.0,[5,0.1,2.0,300.0],null],"cause":"backoff","chain":2,"tries":1,"settled_by":"9c978397a69f326d6422383ba"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:declined-1', 'charge', 'DLQ', 1, 1, 'af9f78ff2637dfe2e9b534a402550b4d', 'v2:23bd31d9cf9cb317097c72282aa89ecd:70adc013935880013dffaa61ad08f203', '{"cents":100,"order_id":"declined-1"}', NULL, '"TerminalFailure"
"the provider said so"', NULL, NULL, 'given_up', 1798691477.361419, 1798691477.362912, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-d758-7c5e-be4c-3e31e431cc41/1","timeout":60.0,"claim":["9c978397a69f326d6422383bb",1798691477.361419,1798691537.361419,"01a2ca5d-d758-7c5e-be4c-3e31e431cc41/1","01a2ca5d-d758-7c5e-be4c-3e31e431cc41/1",1]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:lost-2', 'charge', 'AMBIGUOUS', 1, 1, '5552d3e16b984456d204004621c2f9d0', 'v2:35f35754046d9671f0d1b439ba372284:23e2bfc0f68f3d16720bcf9abb9cd163', '{"cents":100,"order_id":"lost-2"}', NULL, '"TimeoutError"
"the provider said so"', NULL, NULL, 'given_up', 1798691477.421978, 1798691477.423729, 2, '[["default","given_up","01a2ca5d-d758-7c5e-be4c-3e31e431cc41/1","1:AMBIGUOUS"]]', '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-d758-7c5e-be4c-3e31e431cc41/1","timeout":60.0,"claim":["9c978397a69f326d6422383bd",1798691477.421978,1798691537.421978,"01a2ca5d-d758-7c5e-be4c-3e31e431cc41/1","01a2ca5d-d758-7c5e-be4c-3e31e431cc41/3",1],"unknown":[1798691477.421978,1798691537.421978,1798691477.423729,null,0,false]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:sign-1', 'charge', 'USER_ACTION_REQUIRED', 1, 1, '2615518af5f092dc7bdc7c069e535d22', 'v2:0e9fbb86b2f20434447af6f43770333a:fc7beea9dd07880a8c5c58ed5360b0c8', '{"cents":100,"order_id":"sign-1"}', NULL, '"UserActionRequired"
"the provider said so"', NULL, NULL, 'given_up', 1798691479.473007, 1798691479.474464, 2, '[["default","given_up","01a2ca5d-d758-7c5e-be4c-3e31e431cc41/1","1:USER_ACTION_REQUIRED"]]', '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-d758-7c5e-be4c-3e31e431cc41/1","timeout":60.0,"claim":["9c978397a69f326d6422383bf",1798691479.473007,1798691539.473007,"01a2ca5d-d758-7c5e-be4c-3e31e431cc41/1","01a2ca5d-d758-7c5e-be4c-3e31e431cc41/5",1]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:lost-3', 'charge', 'SUCCEEDED', 1, 1, 'ed488a1aadedd83fa8c483c5241b7378', 'v2:81505d17244bd131b2f27b0b239b4ec4:6bb117a9c96d86da585a1bc9c7f1bf58', '{"cents":100,"order_id":"lost-3"}', '"x"', NULL, NULL, NULL, 'given_up', 1798691478.447963, 1798691485.945143, 4, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-d758-7c5e-be4c-3e31e431cc41/1","timeout":60.0,"claim":["9c978397a69f326d6422383be",1798691478.447963,1798691538.447963,"01a2ca5d-d758-7c5e-be4c-3e31e431cc41/1","01a2ca5d-d758-7c5e-be4c-3e31e431cc41/4",1]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:due', 'charge', 'SUCCEEDED', 1, 1, '6bbb5b232d7c3f659f9eb8680cd6df2c', 'v2:8e79896660308e4043937c7964447c77:8a00f74849ae932cba08b62a804d1f9b', '{"cents":100,"order_id":"due"}', '"due 6bbb5b232d7c3f659f9eb8680cd6df2c"', NULL, NULL, NULL, NULL, 1798691481.966745, 1798691481.9729402, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"promises/0/charge:due","timeout":60.0,"claim":["9c978397a69f326d6422383b11",1798691481.966745,1798691541.966745,"promises/0/charge:due","",1],"settled_by":"9c978397a69f326d6422383b11","managed_by":"promises/0/charge:due"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-retried', 'charge', 'SUCCEEDED', 2, 1, '69679f769ab14f3f9b8751d6dd7396f1', 'v2:78f2f2923f13274484276421fab2bd5d:89bbfe2435086ce6ccbe13b9dc90607d', '{"cents":100,"order_id":"busy-retried"}', '"busy-retried 69679f769ab14f3f9b8751d6dd7396f1"', NULL, NULL, NULL, 'retried', 1798691482.270271, 1798691482.4670238, 6, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-ea82-77ee-9fe7-3c98ca1a8e94/1","timeout":60.0,"claim":["9c978397a69f326d6422383b13",1798691482.466012,1798691542.466012,"01a2ca5d-ea82-77ee-9fe7-3c98ca1a8e94/1","01a2ca5d-ea82-77ee-9fe7-3c98ca1a8e94/3",1],"cause":"retry","chain":2,"settled_by":"9c978397a69f326d6422383b13"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:lost-resolved', 'charge', 'SUCCEEDED', 1, 1, 'af93081a3e705987538a0c116bb5512d', 'v2:2ba37ea69521877f4db74f27e2f3d475:c07c95facc68998fcf60598d183fa2f4', '{"cents":100,"order_id":"lost-resolved"}', '"by hand"', NULL, NULL, NULL, 'resolved', 1798691482.577505, 1798691482.669491, 4, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-eb9d-7f3d-a643-9dae1c58e7fc/1","timeout":60.0,"claim":["9c978397a69f326d6422383b14",1798691482.577505,1798691542.577505,"01a2ca5d-eb9d-7f3d-a643-9dae1c58e7fc/1","01a2ca5d-eb9d-7f3d-a643-9dae1c58e7fc/1",1]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-woken', 'charge', 'SUCCEEDED', 2, 1, '41e52c4bdb23807697f2459e6badbf6c', 'v2:4e3d19a079fbd689551085f6b7c016f2:87f1f3330880b4ac1536272d7368dcb0', '{"cents":100,"order_id":"busy-woken"}', '"busy-woken 41e52c4bdb23807697f2459e6badbf6c"', NULL, NULL, NULL, 'woken', 1798691482.815648, 1798691482.9663439, 6, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-ec7e-75aa-822c-921d4b84a84b/1","timeout":60.0,"claim":["9c978397a69f326d6422383b18",1798691482.965403,1798691542.965403,"01a2ca5d-ec7e-75aa-822c-921d4b84a84b/1","01a2ca5d-ec7e-75aa-822c-921d4b84a84b/2",1],"cause":"retry","chain":2,"settled_by":"9c978397a69f326d6422383b18"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:m0', 'charge', 'SUCCEEDED', 1, 1, '632f087dd92f95129af19981b6992418', 'v2:14d46f227e5bdbc8509278ead6a3ce52:d2d691fdbfbdfc9bd02ea0257342fdd8', '{"cents":100,"order_id":"m0"}', '"m0 632f087dd92f95129af19981b6992418"', NULL, NULL, NULL, 'many', 1798691483.130122, 1798691483.133042, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-ed91-7baa-af9e-6155f1ff6de5/1/1000","timeout":60.0,"claim":["9c978397a69f326d6422383b1b",1798691483.130122,1798691543.130122,"01a2ca5d-ed91-7baa-af9e-6155f1ff6de5/1/1000","01a2ca5d-ed91-7baa-af9e-6155f1ff6de5/2",1],"settled_by":"9c978397a69f326d6422383b1b"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-many', 'charge', 'SUCCEEDED', 2, 1, '2888fdbe79b0a00ff265a9efd281f771', 'v2:9b92f9f45583cced7ba63d2acb14a910:95386eb0b37e3a41c3f5b87c37c08747', '{"cents":100,"order_id":"busy-many"}', '"busy-many 2888fdbe79b0a00ff265a9efd281f771"', NULL, NULL, NULL, 'many', 1798691483.130122, 1798691484.366134, 6, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-ed91-7baa-af9e-6155f1ff6de5/1/0","timeout":60.0,"claim":["9c978397a69f326d6422383b403",1798691484.365073,1798691544.365073,"01a2ca5d-ed91-7baa-af9e-6155f1ff6de5/1/0","01a2ca5d-ed91-7baa-af9e-6155f1ff6de5/4",1],"cause":"retry","chain":2,"settled_by":"9c978397a69f326d6422383b403"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-orphan', 'charge', 'SUCCEEDED', 2, 1, '083e032bd0c70dad33393aeb9a4461e1', 'v2:8f3d331af27c6d3c886222320c833952:3a4d033a7ae70996ed51d240c0f9c48e', '{"cents":100,"order_id":"busy-orphan"}', '"busy-orphan 083e032bd0c70dad33393aeb9a4461e1"', NULL, NULL, NULL, 'given_up', 1798691480.498616, 1798691485.8484848, 7, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-d758-7c5e-be4c-3e31e431cc41/1","timeout":60.0,"claim":["9c978397a69f326d6422383b408",1798691485.846794,1798691545.846794,"counterfoil:charge:busy-orphan:2:1798691480499/1","01a2ca5d-f877-788d-8795-4c91a87f8d68/1",1],"cause":"retry","chain":2,"settled_by":"9c978397a69f326d6422383b408"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:m1', 'charge', 'SUCCEEDED', 1, 1, '1c98a60e9e9a7503d20fad4bff606dbe', 'v2:37369340dac20ae5c61ac1fa7895c084:e7e53cb817713b9ea6eaccd63ed3e38e', '{"cents":100,"order_id":"m1"}', '"m1 1c98a60e9e9a7503d20fad4bff606dbe"', NULL, NULL, NULL, 'many', 1798691483.133042, 1798691483.1353488, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-ed91-7baa-af9e-6155f1ff6de5/1/1001","timeout":60.0,"claim":["9c978397a69f326d6422383b1c",1798691483.133042,1798691543.133042,"01a2ca5d-ed91-7baa-af9e-6155f1ff6de5/1/1001","01a2ca5d-ed91-7baa-af9e-6155f1ff6de5/2",1],"settled_by":"9c978397a69f326d6422383b1c"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:m2', 'charge', 'SUCCEEDED', 1, 1, '4a2214d4bb845f0af2ad48519f0829a0', 'v2:80e2baa00e9173ef1689374a93704e1e:170d0b1912f02087f2d1b6948148d200', '{"cents":100,"order_id":"m2"}', '"m2 4a2214d4bb845f0af2ad48519f0829a0"', NULL, NULL, NULL, 'many', 1798691483.142806, 1798691483.1473002, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-ed91-7baa-af9e-6155f1ff6de5/1/3","timeout":60.0,"claim":["9c978397a69f326d6422383b1e",1798691483.142806,1798691543.142806,"01a2ca5d-ed91-7baa-af9e-6155f1ff6de5/1/3","01a2ca5d-ed91-7baa-af9e-6155f1ff6de5/1",1],"settled_by":"9c978397a69f326d6422383b1e"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:request', 'charge', 'SUCCEEDED', 1, 1, '1b44ad30dc30368cbe9a44b805560e4d', 'v2:6b0569ce4cb51f9a33c882d93cdc03e8:2ae353984145527c0c6512a2aeaedd46', '{"cents":100,"order_id":"request"}', '"request 1b44ad30dc30368cbe9a44b805560e4d"', NULL, NULL, NULL, 'awaited', 1798691484.508653, 1798691484.5121908, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-f2e3-7c3b-a988-2172577a1a81/1","timeout":60.0,"claim":["9c978397a69f326d6422383b404",1798691484.508653,1798691544.508653,"01a2ca5d-f2e3-7c3b-a988-2172577a1a81/1","01a2ca5d-f2e3-7c3b-a988-2172577a1a81/2",1],"settled_by":"9c978397a69f326d6422383b404"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('counterfoil.handoff:Next:A', 'counterfoil.handoff', 'SUCCEEDED', 1, 1, 'handoff:Next:A', 'v2:8b941e3cb9db1530562ffd7bf63713b7', '{"key":["Next","A"],"namespace":"default","task_queue":"promises","workflow":"Next"}
"A"', '"handoff:Next:A"', NULL, NULL, NULL, 'awaited', 1798691485.597548, 1798691485.6030838, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-f2e3-7c3b-a988-2172577a1a81/1","timeout":10.0,"claim":["9c978397a69f326d6422383b405",1798691485.597548,1798691495.597548,"01a2ca5d-f2e3-7c3b-a988-2172577a1a81/1","01a2ca5d-f2e3-7c3b-a988-2172577a1a81/7",1],"terms":[3600.0,60.0,[5,1.0,2.0,300.0],null],"own_key":"handoff:Next:A","settled_by":"9c978397a69f326d6422383b405"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-cancelled', 'charge', 'FAILED_RETRYABLE', 1, 1, '6e4421719e8deb76b39ad7c278082e06', 'v2:15b0ccb9bdd943b58efc62aa3bb96580:20f4697d914630ac28bc1d2e2869b4db', '{"cents":100,"order_id":"busy-cancelled"}', NULL, '"RetryableFailure"
"the provider said so"', NULL, NULL, 'cancelled', 1798691485.653903, 1798691485.65557, 2, '[["default","cancelled","01a2ca5d-f7b5-7dc3-b9ec-f3cfe1dde8ef/1","1:FAILED_RETRYABLE"]]', '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-f7b5-7dc3-b9ec-f3cfe1dde8ef/1","timeout":60.0,"claim":["9c978397a69f326d6422383b406",1798691485.653903,1798691545.653903,"01a2ca5d-f7b5-7dc3-b9ec-f3cfe1dde8ef/1","01a2ca5d-f7b5-7dc3-b9ec-f3cfe1dde8ef/1",1]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-parked', 'charge', 'FAILED_RETRYABLE', 1, 1, '72ec574887fd28dfdab5b80d78eaa798', 'v2:36eb7245038f3b657a173e341ab4aaed:c14367492f5dbb5460fb02a39607966d', '{"cents":100,"order_id":"busy-parked"}', NULL, '"RetryableFailure"
"the provider said so"', NULL, NULL, 'still_waiting', 1798691485.755449, 1798691485.756893, 2, '[["default","still_waiting","01a2ca5d-f80e-7cb9-8e81-05224a59ecdc/1","1:FAILED_RETRYABLE"]]', '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-f80e-7cb9-8e81-05224a59ecdc/1","timeout":60.0,"claim":["9c978397a69f326d6422383b407",1798691485.755449,1798691545.755449,"01a2ca5d-f80e-7cb9-8e81-05224a59ecdc/1","01a2ca5d-f80e-7cb9-8e81-05224a59ecdc/2",1]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:declined-2', 'charge', 'SUCCEEDED', 2, 2, '291f9ff50d5ff0e6124450c66137c299', 'v2:7d9bb4f2c298c3f868b5ad84c3a67c62:4867581930c02e701ae62c15950dd28c', '{"cents":200,"order_id":"declined-2"}', '"declined-2 291f9ff50d5ff0e6124450c66137c299"', NULL, NULL, NULL, 'given_up', 1798691477.381813, 1798691485.8944404, 6, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-d758-7c5e-be4c-3e31e431cc41/1","timeout":60.0,"claim":["9c978397a69f326d6422383b409",1798691485.892339,1798691545.892339,"counterfoil:charge:declined-2:2:1798691477382/1","01a2ca5d-f88c-76ed-88b2-c674c483eb8d/1",1],"cause":"redo","chain":2,"redone":2,"earlier":["v2:3336da33def32de782a954ca149c671a:85068026be92ab8e0de7e86a30551fbc"],"settled_by":"9c978397a69f326d6422383b409"}', NULL, '{"key_since":2,"unwritten_through":1}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:piped', 'charge', 'SUCCEEDED', 1, 1, 'ac8c70fd6118d5d69d554f363caf121e', 'v2:6c9c38cf9f922d4304b296ca2481d091', '#["default", "pipeline", false, "CkYKFgoRY291bnRlcmZvaWwtdHlwZWQSATEKFgoIZW5jb2RpbmcSCmpzb24vcGxhaW4SFHsib3JkZXJfaWQiOiJwaXBlZCJ9"]', '#["default", "pipeline", false, "CloKFgoRY291bnRlcmZvaWwtdHlwZWQSATEKFgoIZW5jb2RpbmcSCmpzb24vcGxhaW4SKCJwaXBlZCBhYzhjNzBmZDYxMThkNWQ2OWQ1NTRmMzYzY2FmMTIxZSI="]', NULL, NULL, NULL, 'pipeline', 1798691486.002871, 1798691486.0039093, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-f909-75f3-adee-93033161f133/1","timeout":60.0,"claim":["9c978397a69f326d6422383b40a",1798691486.002871,1798691546.002871,"01a2ca5d-f909-75f3-adee-93033161f133/1","01a2ca5d-f909-75f3-adee-93033161f133/2",1],"settled_by":"9c978397a69f326d6422383b40a"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('counterfoil.handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0', 'counterfoil.handoff', 'SUCCEEDED', 1, 1, 'handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0', 'v2:f6e64c2886ce96cc2c6110036a61850f', '{"key":["checked.to.subscriber","23bf0d244a4cb62c85fc3aa0-0"],"namespace":"default","task_queue":"promises","workflow":"counterfoil.pipeline"}
{"input":"checked","pipeline":"subscriber","publication":"checked"}', '"handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0"', NULL, NULL, NULL, 'pipeline', 1798691486.211163, 1798691486.2161777, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-f909-75f3-adee-93033161f133/1","timeout":10.0,"claim":["9c978397a69f326d6422383b40b",1798691486.211163,1798691496.211163,"01a2ca5d-f909-75f3-adee-93033161f133/1","01a2ca5d-f909-75f3-adee-93033161f133/7",1],"terms":[3600.0,60.0,[5,1.0,2.0,300.0],null],"own_key":"handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0","settled_by":"9c978397a69f326d6422383b40b"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:b0', 'payout', 'SUCCEEDED', 1, 1, 'e2a845d29f57cc75d47e3dfefd70839e', 'v2:01b3234a107e2c378994a77d6bfdfe2d:97f0ccf4bb3b5a2bd242a8f81f37ef4b', '{"cents":100,"order_id":"b0"}', '"b0"', NULL, NULL, NULL, 'batched', 1798691486.596089, 1798691486.5990922, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1/0","timeout":60.0,"claim":["9c978397a69f326d6422383b40c",1798691486.596089,1798691546.596089,"01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1/0","01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1",1],"settled_by":"9c978397a69f326d6422383b40c"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:b2', 'payout', 'SUCCEEDED', 1, 1, 'abc1d8346a4f6188cf4d54ac91a428f4', 'v2:a17403e63b816f6046846a4a2916338a:33adc2800d63149c016afe38d91e617f', '{"cents":100,"order_id":"b2"}', '"b2"', NULL, NULL, NULL, 'batched', 1798691486.596089, 1798691486.5990922, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1/2","timeout":60.0,"claim":["9c978397a69f326d6422383b40e",1798691486.596089,1798691546.596089,"01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1/2","01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1",1],"settled_by":"9c978397a69f326d6422383b40e"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:b3', 'payout', 'SUCCEEDED', 1, 1, '115ce39959f5ab0ad5c5a1f0ee87dc0d', 'v2:3e91a43db8a7dddf7376d0948c3cbdfb:b9aca4582bd2bef9c66505ecf8fc6614', '{"cents":100,"order_id":"b3"}', '"b3"', NULL, NULL, NULL, 'batched', 1798691486.596089, 1798691486.5990922, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1/3","timeout":60.0,"claim":["9c978397a69f326d6422383b40f",1798691486.596089,1798691546.596089,"01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1/3","01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1",1],"settled_by":"9c978397a69f326d6422383b40f"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:b4', 'payout', 'SUCCEEDED', 1, 1, '4716f1796c483ae78e6591cd71976c83', 'v2:19cdea6f5bc00b8de26db1fa48edc412:270405c4c39e5ab6db5d46c4d7710e86', '{"cents":100,"order_id":"b4"}', '"b4"', NULL, NULL, NULL, 'batched', 1798691486.605481, 1798691486.6065507, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1/4","timeout":60.0,"claim":["9c978397a69f326d6422383b410",1798691486.605481,1798691546.605481,"01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1/4","01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1",1],"settled_by":"9c978397a69f326d6422383b410"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('book:booked', 'book', 'SUCCEEDED', 1, 1, 'd2fd96130fa9912283808a4b9f6258e6', 'v2:14f0d725e78b6911ae3ae5db5aa8df33:7701cc9b82ed4ed2955027969f2ea0b7', '{"cents":100,"order_id":"booked"}', '1', NULL, NULL, NULL, 'batched', 1798691486.689585, 1798691486.709239, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1","timeout":60.0,"claim":["tx-9c978397a69f326d6422383b411",1798691486.689585,1798691546.689585,"01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1","01a2ca5d-fb2c-70e1-b027-def8c6bbd113/2",1],"settled_by":"tx-9c978397a69f326d6422383b411"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay:kept', 'pay', 'SUCCEEDED', 1, 1, 'cd585226a492c8cce445caf29dff1d77', 'v2:a9c3add0a8d89e634d8068fcd4b14147:310ec42eec6ba22372337898b3cf3a2d', '{"cents":100,"order_id":"kept"}', '"kept cd585226a492c8cce445caf29dff1d77"', NULL, NULL, NULL, 'saga_completed', 1798691486.8386712, 1798691486.8435917, 3, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-fc1a-7f2a-a6c9-4a2d7d4c8505/1","timeout":60.0,"claim":["9c978397a69f326d6422383b412",1798691486.8386712,1798691546.8386712,"01a2ca5d-fc1a-7f2a-a6c9-4a2d7d4c8505/1","01a2ca5d-fc1a-7f2a-a6c9-4a2d7d4c8505/1",1],"settled_by":"9c978397a69f326d6422383b412"}', NULL, '{"undo":{"command":"pay.undo","holders":["01a2ca5d-fc1a-7f2a-a6c9-4a2d7d4c8505/1"],"kept":true}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay.undo:returned:1', 'pay.undo', 'SUCCEEDED', 1, 1, '4a02193e278629e21573b3ca8ebd7cd6', 'v2:4f53cda18c2baa0c0354bb5f9a3ecbe5', '{"cents":100,"order_id":"returned"}
"returned 0fed62a7c6b93770efd470057564b5d0"', '"returned 0fed62a7c6b93770efd470057564b5d0 refunded"', NULL, NULL, NULL, 'saga_completed', 1798691487.041912, 1798691487.042646, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["9c978397a69f326d6422383b414",1798691487.041912,1798691547.041912,"counterfoil.undo","",1],"settled_by":"9c978397a69f326d6422383b414","managed_by":"pay:returned"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay:returned', 'pay', 'UNDONE', 1, 1, '0fed62a7c6b93770efd470057564b5d0', 'v2:33b278c26ea9429e4dd7c9ee2201e8a4:1c3f2737af8470f7203f7ce4a9f41279', '{"cents":100,"order_id":"returned"}', '"returned 0fed62a7c6b93770efd470057564b5d0"', NULL, 'pay.undo:returned:1 reversed it', NULL, 'saga_completed', 1798691486.892539, 1798691487.043695, 6, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-fc1a-7f2a-a6c9-4a2d7d4c8505/1","timeout":60.0,"claim":["9c978397a69f326d6422383b413",1798691486.892539,1798691546.892539,"01a2ca5d-fc1a-7f2a-a6c9-4a2d7d4c8505/1","01a2ca5d-fc1a-7f2a-a6c9-4a2d7d4c8505/2",1],"settled_by":"9c978397a69f326d6422383b413"}', NULL, '{"undo":{"command":"pay.undo","released":["01a2ca5d-fc1a-7f2a-a6c9-4a2d7d4c8505/1","01a2ca5d-fc1a-7f2a-a6c9-4a2d7d4c8505/1/undo"],"unwanted_at":1798691486.991577,"begun":true,"reversed":true}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay:second', 'pay', 'UNDONE', 1, 1, 'bdd442e792162ade7a9d25533e21510e', 'v2:d7a212dd94e81d7aa13794e24bc5ea95:3b968b88398dd890e710f89cbb141fc6', '{"cents":100,"order_id":"second"}', '"second bdd442e792162ade7a9d25533e21510e"', NULL, 'pay.undo:second:1 reversed it', NULL, 'saga_failed', 1798691487.290593, 1798691487.494632, 5, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/1/0","timeout":60.0,"claim":["9c978397a69f326d6422383b416",1798691487.290593,1798691547.290593,"01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/1/0","01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/2",1],"settled_by":"9c978397a69f326d6422383b416"}', NULL, '{"undo":{"command":"pay.undo","released":["01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/1/0"],"unwanted_at":1798691487.446315,"begun":true,"reversed":true}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay:first', 'pay', 'SUCCEEDED', 2, 2, '3bc5117d5002eb73b36ac8da3730905d', 'v2:3d10121665b1b8dac32f46ee911dde13:15eba87b9804083555909bcbf9817e34', '{"cents":100,"order_id":"first"}', '"first 3bc5117d5002eb73b36ac8da3730905d"', NULL, NULL, NULL, 'saga_failed', 1798691487.188537, 1798691487.6912582, 7, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/2","timeout":60.0,"claim":["9c978397a69f326d6422383b41c",1798691487.689036,1798691547.689036,"01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/2","01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/9",1],"cause":"redo","chain":2,"redone":2,"settled_by":"9c978397a69f326d6422383b41c"}', NULL, '{"key_since":2,"undo":{"command":"pay.undo","holders":["01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/2"],"kept":true,"former":["01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/1"]}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:b1', 'payout', 'SUCCEEDED', 1, 1, 'fa16cb437a5d5a6815bbb49a3b9ec372', 'v2:5947eb1d0e02558e85fd921e72daddba:aeb97d8ac01ff16ebdf790be5a0221e2', '{"cents":100,"order_id":"b1"}', '"b1"', NULL, NULL, NULL, 'batched', 1798691486.596089, 1798691486.5990922, 3, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1/1","timeout":60.0,"claim":["9c978397a69f326d6422383b40d",1798691486.596089,1798691546.596089,"01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1/1","01a2ca5d-fb2c-70e1-b027-def8c6bbd113/1",1],"settled_by":"9c978397a69f326d6422383b40d"}', NULL, NULL, 'different', NULL);
INSERT INTO public.counterfoil_records VALUES ('pay:declined-pay', 'pay', 'UNDONE', 1, 1, 'e37177fc3509830218cc169e2e066a65', 'v2:8038af04b7142abf5872b52238c6c59a:93e659b30239da2868e0b1fb2f5623ba', '{"cents":100,"order_id":"declined-pay"}', NULL, '"TerminalFailure"
"the provider said so"', NULL, NULL, 'saga_failed', 1798691487.390435, 1798691487.440721, 3, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/1","timeout":60.0,"claim":["9c978397a69f326d6422383b418",1798691487.390435,1798691547.390435,"01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/1","01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/3",1]}', NULL, '{"undo":{"command":"pay.undo","released":["01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/1"],"unwanted_at":1798691487.440721}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay.undo:second:1', 'pay.undo', 'SUCCEEDED', 1, 1, 'd0d08c8b7ccc7388e3e0f24df18e3f8a', 'v2:4f53cda18c2baa0c0354bb5f9a3ecbe5', '{"cents":100,"order_id":"second"}
"second bdd442e792162ade7a9d25533e21510e"', '"second bdd442e792162ade7a9d25533e21510e refunded"', NULL, NULL, NULL, 'saga_failed', 1798691487.49203, 1798691487.4934042, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["9c978397a69f326d6422383b419",1798691487.49203,1798691547.49203,"counterfoil.undo","",1],"settled_by":"9c978397a69f326d6422383b419","managed_by":"pay:second"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay.undo:third:1', 'pay.undo', 'SUCCEEDED', 1, 1, '0b0cfc1ea27f493268eb4e91fd08b053', 'v2:4f53cda18c2baa0c0354bb5f9a3ecbe5', '{"cents":100,"order_id":"third"}
"third 5364c883bad6427ad51790c3fbe77cea"', '"third 5364c883bad6427ad51790c3fbe77cea refunded"', NULL, NULL, NULL, 'saga_failed', 1798691487.49203, 1798691487.4934042, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["9c978397a69f326d6422383b41a",1798691487.49203,1798691547.49203,"counterfoil.undo","",1],"settled_by":"9c978397a69f326d6422383b41a","managed_by":"pay:third"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay:third', 'pay', 'UNDONE', 1, 1, '5364c883bad6427ad51790c3fbe77cea', 'v2:347e14a03eea258e76d4551a62fb6b05:cc3d65718f8c89512ec3a674b157834f', '{"cents":100,"order_id":"third"}', '"third 5364c883bad6427ad51790c3fbe77cea"', NULL, 'pay.undo:third:1 reversed it', NULL, 'saga_failed', 1798691487.290593, 1798691487.494632, 5, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/1/1","timeout":60.0,"claim":["9c978397a69f326d6422383b417",1798691487.290593,1798691547.290593,"01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/1/1","01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/2",1],"settled_by":"9c978397a69f326d6422383b417"}', NULL, '{"undo":{"command":"pay.undo","released":["01a2ca5d-fd79-7aec-b26e-27b84ead1fb2/1/1"],"unwanted_at":1798691487.446315,"begun":true,"reversed":true}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay.undo:first:1', 'pay.undo', 'SUCCEEDED', 1, 1, '14c56666da551eb6b8126e8beb443cb6', 'v2:4f53cda18c2baa0c0354bb5f9a3ecbe5', '{"cents":100,"order_id":"first"}
"first 4333ca76291b085dece3449fb4c06f34"', '"first 4333ca76291b085dece3449fb4c06f34 refunded"', NULL, NULL, NULL, 'saga_failed', 1798691487.591645, 1798691487.59237, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["9c978397a69f326d6422383b41b",1798691487.591645,1798691547.591645,"counterfoil.undo","",1],"settled_by":"9c978397a69f326d6422383b41b","managed_by":"pay:first"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:lost-shipping', 'charge', 'AMBIGUOUS', 1, 1, 'f6d801993fa630718790d31acfeafa49', 'v2:cf989770068a8f94064c5d948cd96c9a:254bcb079089e50940ac3c5cfa01d9e4', '{"cents":100,"order_id":"lost-shipping"}', NULL, '"TimeoutError"
"the provider said so"', NULL, NULL, 'saga_held_back', 1798691487.941868, 1798691487.943659, 3, '[["default","saga_held_back","01a2ca5e-0003-77f6-97dd-d10c09871a08/1","1:AMBIGUOUS"]]', '{"namespace":"default","task_queue":"promises","step":"01a2ca5e-0003-77f6-97dd-d10c09871a08/1","timeout":60.0,"claim":["9c978397a69f326d6422383b41e",1798691487.941868,1798691547.941868,"01a2ca5e-0003-77f6-97dd-d10c09871a08/1","01a2ca5e-0003-77f6-97dd-d10c09871a08/2",1],"unknown":[1798691487.941868,1798691547.941868,1798691487.943659,null,0,false]}', NULL, '{"undo":{"released":["01a2ca5e-0003-77f6-97dd-d10c09871a08/1"],"unwanted_at":1798691488.960661,"look_at":1798691488.960661}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('pay:lost-pay', 'pay', 'AMBIGUOUS', 1, 1, 'e3967f5ac8d209ee02ab7a89906ae251', 'v2:04d359a3c03490491d01c09f4a743ff0:131adcbbc1a4ad886d861cda8246c2fa', '{"cents":100,"order_id":"lost-pay"}', NULL, '"TimeoutError"
"the provider said so"', NULL, NULL, 'saga_cancelled', 1798691489.03223, 1798691489.034135, 3, '[["default","saga_cancelled","01a2ca5e-04e6-7ad6-913c-c68070b94df1/1","1:AMBIGUOUS"]]', '{"namespace":"default","task_queue":"promises","step":"01a2ca5e-04e6-7ad6-913c-c68070b94df1/1","timeout":60.0,"claim":["9c978397a69f326d6422383b41f",1798691489.03223,1798691549.03223,"01a2ca5e-04e6-7ad6-913c-c68070b94df1/1","01a2ca5e-04e6-7ad6-913c-c68070b94df1/1",1],"unknown":[1798691489.03223,1798691549.03223,1798691489.034135,null,0,false]}', NULL, '{"undo":{"command":"pay.undo","released":["01a2ca5e-04e6-7ad6-913c-c68070b94df1/1"],"unwanted_at":1798691489.114271,"look_at":1798691489.114271}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('transfer:observed', 'transfer', 'SUCCEEDED', 1, 1, 'f572305b8afa4f841d544dc60c7a60ca', 'v2:cb3e9ba3e1aaa91b452b7bbada59f860:1657728463aa60eb66493fe772b1b810', '{"cents":100,"order_id":"observed"}', '"paid"', NULL, NULL, NULL, 'accepted', 1798691489.158605, 1798691489.220149, 4, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5e-0566-70c7-b0a8-0a7b2d2f839c/1","timeout":60.0,"claim":["9c978397a69f326d6422383b420",1798691489.158605,1798691549.158605,"01a2ca5e-0566-70c7-b0a8-0a7b2d2f839c/1","01a2ca5e-0566-70c7-b0a8-0a7b2d2f839c/1",1],"settled_by":"evidence","may_finish_later":true}', NULL, '{"accepted_until":4952291489.1616955,"observed":[["happened",1,null,"tr-observed","r3",true]]}', NULL, 'tr-observed');
INSERT INTO public.counterfoil_records VALUES ('pay:before-shipping', 'pay', 'SUCCEEDED', 1, 1, '4d9bdb9717068dc7bfa16a47b700cc5c', 'v2:ae819031c748fede92b5e15762e870a8:8d2330c59ffc02ceb9844b00c337df8c', '{"cents":100,"order_id":"before-shipping"}', '"before-shipping 4d9bdb9717068dc7bfa16a47b700cc5c"', NULL, NULL, NULL, 'saga_held_back', 1798691487.840055, 1798691487.8414483, 11, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5e-0003-77f6-97dd-d10c09871a08/1","timeout":60.0,"claim":["9c978397a69f326d6422383b41d",1798691487.840055,1798691547.840055,"01a2ca5e-0003-77f6-97dd-d10c09871a08/1","01a2ca5e-0003-77f6-97dd-d10c09871a08/1",1],"settled_by":"9c978397a69f326d6422383b41d"}', 1798691495.204774, '{"undo":{"command":"pay.undo","released":["01a2ca5e-0003-77f6-97dd-d10c09871a08/1"],"blockers":[["charge:lost-shipping","01a2ca5e-0003-77f6-97dd-d10c09871a08/1"]],"unwanted_at":1798691488.966196,"look_at":1798691495.204774,"waits_for":"Its undo waits until it is known whether charge:lost-shipping was made, which has no undo. Run: counterfoil show charge:lost-shipping"}}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('transfer:before-its-call', 'transfer', 'SUCCEEDED', 1, 1, 'c2e6c27956e9643343f27e2ec71a9683', '', NULL, '"paid"', NULL, 'the provider reported it before any caller asked for it', NULL, NULL, 1798691489.353833, 1798691489.353833, 1, NULL, '{"settled_by":"evidence"}', NULL, '{"unclaimed":true,"observed":[["happened",1,null,null,null,true]]}', NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('transfer:open', 'transfer', 'ACCEPTED', 1, 1, '3e161c71b002c5d2243d4d12979f9361', 'v2:e4c03818af21f8da778bc8d1f0b7f642:4115bcbde99f8c30fe6060c909f8746a', '{"cents":100,"order_id":"open"}', NULL, NULL, 'the provider has accepted it, and has not finished it', NULL, 'still_accepted', 1798691489.291734, 1798691489.296797, 5, '[["default","still_accepted","01a2ca5e-05ea-7123-94c4-7bee071868eb/1","1:ACCEPTED"]]', '{"namespace":"default","task_queue":"promises","step":"01a2ca5e-05ea-7123-94c4-7bee071868eb/1","timeout":60.0,"claim":["9c978397a69f326d6422383b422",1798691489.291734,1798691549.291734,"01a2ca5e-05ea-7123-94c4-7bee071868eb/1","01a2ca5e-05ea-7123-94c4-7bee071868eb/1",1],"unknown":[1798691489.291734,1798691549.291734,0.0,null,1,false],"rest_until":1798691496.181493,"may_finish_later":true}', 4952291489.296797, '{"accepted_until":4952291489.296797}', NULL, 'tr-open');
INSERT INTO public.counterfoil_records VALUES ('payout:paused', 'payout', 'SUCCEEDED', 1, 1, 'f4a65272d3a23b947b656a70b1014e81', 'v2:fc2c7f2513831748581776def38c320d:1f8a88210ba18092e94e7d5482b43370', '{"cents":100,"order_id":"paused"}', '"paused f4a65272d3a23b947b656a70b1014e81"', NULL, NULL, NULL, 'paused', 1798691493.4333014, 1798691493.4343555, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5e-120a-7468-bc45-d3dd17cd2f14/1","timeout":60.0,"claim":["9c978397a69f326d6422383b427",1798691493.4333014,1798691553.4333014,"01a2ca5e-120a-7468-bc45-d3dd17cd2f14/1","01a2ca5e-120a-7468-bc45-d3dd17cd2f14/2",1],"settled_by":"9c978397a69f326d6422383b427"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:p0', 'payout', 'SUCCEEDED', 1, 1, 'c773124daa7514ddf1aea6dcdd9b1f98', 'v2:8c0bcb5be180d0ed7968a36eac7d3645:d608a2b375c9696c04955ce9fb22ccfa', '{"cents":100,"order_id":"p0"}', '"p0"', NULL, NULL, NULL, 'paused_many', 1798691494.031745, 1798691494.0328817, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5e-1267-731b-9a95-95a06ef4235a/1/0","timeout":60.0,"claim":["9c978397a69f326d6422383b428",1798691494.031745,1798691554.031745,"01a2ca5e-1267-731b-9a95-95a06ef4235a/1/0","01a2ca5e-1267-731b-9a95-95a06ef4235a/2",1],"settled_by":"9c978397a69f326d6422383b428"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:p1', 'payout', 'SUCCEEDED', 1, 1, '7d28c33bf3f1aada57e35f5120a43b4c', 'v2:0ea9f7cba87807ae6c49844548ed2018:761cd9cdb99e0290758450eec0bbcf7e', '{"cents":100,"order_id":"p1"}', '"p1"', NULL, NULL, NULL, 'paused_many', 1798691494.060374, 1798691494.0614955, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5e-1267-731b-9a95-95a06ef4235a/1/1","timeout":60.0,"claim":["9c978397a69f326d6422383b429",1798691494.060374,1798691554.060374,"01a2ca5e-1267-731b-9a95-95a06ef4235a/1/1","01a2ca5e-1267-731b-9a95-95a06ef4235a/3",1],"settled_by":"9c978397a69f326d6422383b429"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('payout:p2', 'payout', 'SUCCEEDED', 1, 1, 'd6943056d08adb2de4474cf458a409a8', 'v2:17a105cba2d2f7ea6871320fe72d5984:b95e0950c522bbe59245e351295f393a', '{"cents":100,"order_id":"p2"}', '"p2"', NULL, NULL, NULL, 'paused_many', 1798691494.060374, 1798691494.0614955, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5e-1267-731b-9a95-95a06ef4235a/1/2","timeout":60.0,"claim":["9c978397a69f326d6422383b42a",1798691494.060374,1798691554.060374,"01a2ca5e-1267-731b-9a95-95a06ef4235a/1/2","01a2ca5e-1267-731b-9a95-95a06ef4235a/3",1],"settled_by":"9c978397a69f326d6422383b42a"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:tool', 'charge', 'SUCCEEDED', 1, 1, '9fe8969827a2c06900786f8495a04e8f', 'v2:ac6b9d8e7a6b0a92d0411adb0f25f1c3:24c8f08baee92a16abb8fd6b2665cba8', '{"cents":100,"order_id":"tool"}', '"tool 9fe8969827a2c06900786f8495a04e8f"', NULL, NULL, NULL, 'tool_calls', 1798691494.1313791, 1798691494.1327114, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5e-18c2-75af-950e-f1b0d4f73028/1","timeout":60.0,"claim":["9c978397a69f326d6422383b42b",1798691494.1313791,1798691554.1313791,"01a2ca5e-18c2-75af-950e-f1b0d4f73028/1","01a2ca5e-18c2-75af-950e-f1b0d4f73028/2",1],"settled_by":"9c978397a69f326d6422383b42b"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:approved', 'charge', 'SUCCEEDED', 1, 1, '7c0ae24cf6611e8be9845f448ad2de7f', 'v2:e188ad4d2d9e17e058ee5ce5bcb9ee5c:c75d4a457b178dc86cbe22df55fc9e84', '{"cents":200,"order_id":"approved"}', '"approved 7c0ae24cf6611e8be9845f448ad2de7f"', NULL, NULL, NULL, 'tool_calls', 1798691494.243785, 1798691494.244625, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ca5e-18c2-75af-950e-f1b0d4f73028/1","timeout":60.0,"claim":["9c978397a69f326d6422383b42d",1798691494.243785,1798691554.243785,"01a2ca5e-18c2-75af-950e-f1b0d4f73028/1","01a2ca5e-18c2-75af-950e-f1b0d4f73028/10",1],"settled_by":"9c978397a69f326d6422383b42d"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:lost-tool', 'charge', 'AMBIGUOUS', 1, 1, 'd53c53fc5318c0f8c3c02775f98fca25', 'v2:0a9b5ac6a7ebdf19703b4d7c5e5a204d:17d77299d4a52cc460082b11bb94a584', '{"cents":100,"order_id":"lost-tool"}', NULL, '"TimeoutError"
"the provider said so"', NULL, NULL, 'tool_calls', 1798691494.2688153, 1798691494.270939, 2, '[["default","tool_calls","01a2ca5e-18c2-75af-950e-f1b0d4f73028/1","1:AMBIGUOUS"]]', '{"namespace":"default","task_queue":"promises","step":"01a2ca5e-18c2-75af-950e-f1b0d4f73028/1","timeout":60.0,"claim":["9c978397a69f326d6422383b42e",1798691494.2688153,1798691554.2688153,"01a2ca5e-18c2-75af-950e-f1b0d4f73028/1","01a2ca5e-18c2-75af-950e-f1b0d4f73028/12",1],"unknown":[1798691494.2688153,1798691554.2688153,1798691494.270939,null,0,false]}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:no-workflow', 'charge', 'SUCCEEDED', 1, 1, 'd6e39720c113fa7808da1e65992ec93b', 'v2:20a29b0c1c2655295e1eb52d1aee0ed2:4e0acfdb21f8b58442db0c2dbe01f9b6', '{"cents":100,"order_id":"no-workflow"}', '"no-workflow d6e39720c113fa7808da1e65992ec93b"', NULL, NULL, NULL, NULL, 1798691495.408984, 1798691495.410939, 2, NULL, '{"namespace":"default","step":"effects/02b2d80c617afe35-0/0","timeout":60.0,"claim":["9c978397a69f326d6422383b42f",1798691495.408984,1798691555.408984,"effects/02b2d80c617afe35-0/0","",1],"settled_by":"9c978397a69f326d6422383b42f"}', NULL, NULL, NULL, NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:shadowed', 'charge', 'SUCCEEDED', 1, 1, 'b20d7676a396953a9c7b39046763f172', 'v2:35fd1adf61295a85c148952628c24e37:ef8ef6171804ec9c6a848dd5cf10ad99', '{"cents":100,"order_id":"shadowed"}', '"shadowed b20d7676a396953a9c7b39046763f172"', NULL, NULL, NULL, 'shadow', 1798691495.532952, 1798691495.53709, 4, NULL, '{"namespace":"default","task_queue":"shadow","step":"01a2ca5e-1e1f-7e19-9698-5e7b59b9badf/1","timeout":60.0,"claim":["shadow-9c978397a69f326d6422383b430",1798691495.532952,1798691555.532952,"01a2ca5e-1e1f-7e19-9698-5e7b59b9badf/1","01a2ca5e-1e1f-7e19-9698-5e7b59b9badf/1",1],"settled_by":"shadow-9c978397a69f326d6422383b430"}', NULL, '{"shadow":{"tries":2,"made":2,"exposed":true}}', NULL, NULL);
INSERT INTO public.counterfoil_settings VALUES ('log_id', 'd688a150796542e09053f6aa7410ed1b');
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
CREATE INDEX counterfoil_records_waited_for ON public.counterfoil_records USING btree (id) WHERE (waiters IS NOT NULL);
CREATE INDEX counterfoil_records_workflow ON public.counterfoil_records USING btree (workflow_id);
CREATE INDEX counterfoil_request_items_subject ON public.counterfoil_request_items USING btree (subject);
