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
    due_at double precision
);
CREATE TABLE public.counterfoil_settings (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.counterfoil_version (
    version_num character varying(32) NOT NULL
);
ALTER TABLE ONLY public.counterfoil_decisions ALTER COLUMN "position" SET DEFAULT nextval('public.counterfoil_decisions_position_seq'::regclass);
ALTER TABLE ONLY public.counterfoil_delay_outbox ALTER COLUMN number SET DEFAULT nextval('public.counterfoil_delay_outbox_number_seq'::regclass);
INSERT INTO public.counterfoil_attempts VALUES ('mend:busy-1', 1, 1, 'first', 'FAILED_RETRYABLE', 'fbe5a6647af5e944dc5c78ba61c12437', 1798191391.679725, 1798191391.682603, NULL, '"RetryableFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('mend:lost-1', 1, 1, 'first', 'FAILED_RETRYABLE', 'bfc72ad1ca5b2950d1f49191323c4dc2', 1798191392.749971, 1798191394.795212, 'a lookup found no trace of the write', '"TimeoutError"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('charge:busy-retried', 1, 1, 'first', 'FAILED_RETRYABLE', '69679f769ab14f3f9b8751d6dd7396f1', 1798191401.299508, 1798191401.30317, NULL, '"RetryableFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('charge:busy-woken', 1, 1, 'first', 'FAILED_RETRYABLE', '41e52c4bdb23807697f2459e6badbf6c', 1798191401.698508, 1798191401.701024, NULL, '"RetryableFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('charge:busy-many', 1, 1, 'first', 'FAILED_RETRYABLE', '2888fdbe79b0a00ff265a9efd281f771', 1798191402.005943, 1798191402.01285, NULL, '"RetryableFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('charge:busy-orphan', 1, 1, 'first', 'FAILED_RETRYABLE', '083e032bd0c70dad33393aeb9a4461e1', 1798191399.094577, 1798191399.096976, NULL, '"RetryableFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_attempts VALUES ('charge:declined-2', 1, 1, 'first', 'DLQ', '9dfb54f18a564481db9798cae54891e1', 1798191395.910732, 1798191395.913575, NULL, '"TerminalFailure"
"the provider said so"', NULL);
INSERT INTO public.counterfoil_awaits VALUES ('approval:answered', 'approval', 'COMPLETED', 1798191404.372699, 1798191404.476821, 1798192004.373, NULL, NULL, 'null', 'null
null', 'true', NULL, NULL, 4, NULL, '{"opener": ["default", "awaited"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": ["105987549993f079", "operator", "on call", 1798191404.476821], "reserve_stamp": null, "taken": true, "refused": null}');
INSERT INTO public.counterfoil_awaits VALUES ('approval:late', 'approval', 'TIMED_OUT', 1798191404.5389, 1798191405.566163, 1798191405.539, NULL, NULL, 'null', 'null
null', NULL, NULL, NULL, 2, NULL, '{"opener": ["default", "awaited"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": null, "reserve_stamp": null, "taken": false, "refused": null}');
INSERT INTO public.counterfoil_awaits VALUES ('approval:open', 'approval', 'OPEN', 1798191405.766368, 1798191405.766368, 4951791405.766, 'finance', NULL, 'null', 'null
null', NULL, NULL, NULL, 1, '[["default", "still_waiting"]]', '{"opener": ["default", "still_waiting"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": null, "reserve_stamp": null, "taken": false, "refused": null}');
INSERT INTO public.counterfoil_awaits VALUES ('check:23bf0d244a4cb62c85fc3aa0-0', 'check', 'COMPLETED', 1798191406.220238, 1798191406.238069, 1798192006.22, NULL, NULL, '"piped ac8c70fd6118d5d69d554f363caf121e"', 'null
null', '"checked"', NULL, NULL, 4, NULL, '{"opener": ["default", "pipeline"], "terms": [{}, "interaction-id", "interaction-api", false], "stamp": ["f38d302db677d3a6", "operator", "on call", 1798191406.238069], "reserve_stamp": null, "taken": true, "refused": null}');
INSERT INTO public.counterfoil_decisions VALUES ('mend:lost-1', 1, 'not_found', 'lookup', 1798191394.795212, 'a lookup found no trace of the write', NULL, 1);
INSERT INTO public.counterfoil_decisions VALUES ('charge:busy-retried', 1, 'retry', 'a signal', 1798191401.385258, '', NULL, 2);
INSERT INTO public.counterfoil_decisions VALUES ('charge:lost-resolved', 1, 'happened', 'a signal', 1798191401.538532, '', NULL, 3);
INSERT INTO public.counterfoil_decisions VALUES ('charge:busy-woken', 1, 'retry', 'on call', 1798191401.782374, 'up', NULL, 4);
INSERT INTO public.counterfoil_decisions VALUES ('charge:busy-many', 1, 'retry', 'a signal', 1798191404.195395, '', NULL, 5);
INSERT INTO public.counterfoil_decisions VALUES ('charge:busy-orphan', 1, 'retry', 'on call', 1798191405.863459, '', NULL, 6);
INSERT INTO public.counterfoil_decisions VALUES ('charge:declined-2', 1, 'redo', 'on call', 1798191405.894326, 'new card', '{"cents":100,"order_id":"declined-2"}', 7);
INSERT INTO public.counterfoil_decisions VALUES ('charge:lost-3', 1, 'happened', 'on call', 1798191406.083759, '', NULL, 8);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:waiting', 1, 1, 'SCHEDULED', 1798191400.539711, 4951791400.146847, 'promises/0/75c0b20a37ad4c9ea78cd914a3372751', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:cancelled', 1, 1, 'SCHEDULED', 1798191400.783048, 1798277800.65301, 'promises/0/2008bc953a6641faadcdc6e292e4b914', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:due', 1, 1, 'SCHEDULED', 1798191400.911953, 1798191400.822127, 'promises/0/ace03c07f88043b59730d529efbdccee', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:due', 2, 1, 'PUBLISHING', 1798191400.944148, 1798191400.822127, NULL, NULL, NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:due', 3, 1, 'PUBLISHED', 1798191400.955431, 1798191400.822127, NULL, NULL, NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:cancelled', 2, 1, 'SUPERSEDED', 1798191401.078638, 1798277800.65301, 'promises/0/3fbbe440543f45058c909b9f69efd0d7', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:cancelled', 2, 2, 'SCHEDULED', 1798191401.078638, 1798364200.94668, 'promises/0/3fbbe440543f45058c909b9f69efd0d7', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_events VALUES ('promises/0/charge:cancelled', 3, 2, 'CANCELED', 1798191401.207194, 1798364200.94668, 'promises/0/8ccfd0f21f70409f94006e87573c3951', 'workflow ''delayed''', NULL);
INSERT INTO public.counterfoil_delay_log VALUES ('promises/0', 1, 'promises/0/75c0b20a37ad4c9ea78cd914a3372751', 'promises/0/charge:waiting', 'e13f53506c2cfa3ad79066bc5482fbf82474a5fc24266b820f233aa9e8aefbf0', 1798191400.218418, 1800783400.146847, 378, NULL, 'SCHEDULED', 1, 1);
INSERT INTO public.counterfoil_delay_log VALUES ('promises/0', 2, 'promises/0/2008bc953a6641faadcdc6e292e4b914', 'promises/0/charge:cancelled', '573aff8069a8eeca214439498c7f6cbd2d2cf5177a069c6473d6b712596cb32e', 1798191400.708259, 1800783400.65301, 382, NULL, 'SCHEDULED', 1, 1);
INSERT INTO public.counterfoil_delay_log VALUES ('promises/0', 3, 'promises/0/ace03c07f88043b59730d529efbdccee', 'promises/0/charge:due', '23112f5feaa647d2f46c0fecdb0e56713533ebd6095ab8decbe17dd12282013f', 1798191400.869437, 1800783400.822127, 370, NULL, 'SCHEDULED', 1, 1);
INSERT INTO public.counterfoil_delay_log VALUES ('promises/0', 4, 'promises/0/3fbbe440543f45058c909b9f69efd0d7', 'promises/0/charge:cancelled', 'ef6d0c899394cdf2187522bd123906c17d454c28b7cf5261ebf3f5c9957686b5', 1798191400.984646, 1800783400.94668, 296, NULL, 'RESCHEDULED', 2, 2);
INSERT INTO public.counterfoil_delay_log VALUES ('promises/0', 5, 'promises/0/8ccfd0f21f70409f94006e87573c3951', 'promises/0/charge:cancelled', '1e4a85ab04fc0c4b745bdf0fd0f76485dafa6a433f3870e84a267393d1c95b09', 1798191401.12198, 1800783401.10019, 263, NULL, 'CANCELED', 3, 2);
INSERT INTO public.counterfoil_delay_messages VALUES ('promises/0/charge:waiting', 'promises/0', 'charge', 'default', 'SCHEDULED', 1, 1, 4951791400.146847, NULL, 4951791400.146847, 1798191400.539711, NULL, NULL, NULL, false, NULL, '{"cents":100,"order_id":"waiting"}');
INSERT INTO public.counterfoil_delay_messages VALUES ('promises/0/charge:due', 'promises/0', 'charge', 'default', 'PUBLISHED', 3, 1, 1798191400.822127, NULL, NULL, 1798191400.955431, 'charge:due', 2, 1, false, NULL, NULL);
INSERT INTO public.counterfoil_delay_messages VALUES ('promises/0/charge:cancelled', 'promises/0', 'charge', 'default', 'CANCELED', 3, 2, 1798364200.94668, NULL, NULL, 1798191401.207194, NULL, NULL, NULL, false, NULL, NULL);
INSERT INTO public.counterfoil_delay_partitions VALUES ('promises/0', 5);
INSERT INTO public.counterfoil_delay_shards VALUES ('promises/0', 1, 5, 4951791400.146847, 0);
INSERT INTO public.counterfoil_delay_usage VALUES ('tenant', 'default', 'promises/0', 1);
INSERT INTO public.counterfoil_delay_usage VALUES ('route', 'promises/charge', 'promises/0', 1);
INSERT INTO public.counterfoil_records VALUES ('charge:coded', 'charge', 'SUCCEEDED', 1, 1, 'ea4905a5c115a347da1a15bf82c748ee', 'v1:a061ba90e35fcb7ca11cfab1cb7326a0', '#["default", "coded", true, "CloKHAoIZW5jb2RpbmcSEGJpbmFyeS9lbmNyeXB0ZWQSOqdDVisyXM3h4/a/pHaH31pRrwbGsfiteIzc/CiKZuH6LKaFFh/A/60AUsnCNpJp3aCKz/RcLsHCdhI="]', '#["default", "coded", true, "CmIKHAoIZW5jb2RpbmcSEGJpbmFyeS9lbmNyeXB0ZWQSQqdDVisyXM3h4/a/pHaH31pRrwbGsfiteIzUpWmGZ+rqf+HeExbA5u5aQ5yWcawzjbXUjKZSe5HEMldc5EnX5g2NLQ=="]', NULL, NULL, NULL, 'coded', 1798191390.886385, 1798191390.891622, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-1e5c-73de-86f8-cd09218301de/1","timeout":60.0,"claim":["da5785bf8961f6472cf2aeb40",1798191390.886385,1798191450.886385,"01a2ac8f-1e5c-73de-86f8-cd09218301de/1","01a2ac8f-1e5c-73de-86f8-cd09218301de/1",1],"settled_by":"da5785bf8961f6472cf2aeb40"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:plain', 'charge', 'SUCCEEDED', 1, 1, '1712536fa55b4cf14805417bb6adace8', 'v1:bf4b77f3fc4b580995733e4d07093724', '{"cents":100,"order_id":"plain"}', '"plain 1712536fa55b4cf14805417bb6adace8"', NULL, NULL, NULL, 'plain', 1798191391.427095, 1798191391.4308767, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-2235-7cc8-8c0c-06093a2131e6/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a0",1798191391.427095,1798191451.427095,"01a2ac8f-2235-7cc8-8c0c-06093a2131e6/1","01a2ac8f-2235-7cc8-8c0c-06093a2131e6/1",1],"settled_by":"ea844c3e766b3e35dda5295a0"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:é%3A1', 'charge', 'SUCCEEDED', 1, 1, 'd0105872cf50ec5cea4cbc3af4554022', 'v1:24e32d388d33fb05c5f7e1a1388c1b4e', '{"cents":100,"order_id":"\u00e9:1"}', '"\u00e9:1 d0105872cf50ec5cea4cbc3af4554022"', NULL, NULL, NULL, 'executed', 1798191391.558886, 1798191391.5609047, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-22ec-7879-833e-769fb11229e4/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a1",1798191391.558886,1798191451.558886,"01a2ac8f-22ec-7879-833e-769fb11229e4/1","01a2ac8f-22ec-7879-833e-769fb11229e4/1",1],"settled_by":"ea844c3e766b3e35dda5295a1"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:local', 'charge', 'SUCCEEDED', 1, 1, '4af75804eafe8fa78e83ad5a1dab2ceb', 'v1:e566b356e4348d10ec448533d4c43dde', '{"cents":100,"order_id":"local"}', '"local 4af75804eafe8fa78e83ad5a1dab2ceb"', NULL, NULL, NULL, 'executed', 1798191391.583918, 1798191391.5860133, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-22ec-7879-833e-769fb11229e4/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a2",1798191391.583918,1798191451.583918,"01a2ac8f-22ec-7879-833e-769fb11229e4/1","01a2ac8f-22ec-7879-833e-769fb11229e4/2",1],"settled_by":"ea844c3e766b3e35dda5295a2"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('mend:busy-1', 'mend', 'SUCCEEDED', 2, 1, 'fbe5a6647af5e944dc5c78ba61c12437', 'v1:d0a323267bb8e2907a680b61fd075106', '{"cents":100,"order_id":"busy-1"}', '"busy-1 fbe5a6647af5e944dc5c78ba61c12437"', NULL, NULL, NULL, 'recovered', 1798191391.679725, 1798191392.7301042, 4, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-2393-792e-b4f6-ab9ef5e59b0e/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a5",1798191392.724416,1798191452.724416,"01a2ac8f-2393-792e-b4f6-ab9ef5e59b0e/1","01a2ac8f-2393-792e-b4f6-ab9ef5e59b0e/2",1],"terms":[null,0.0,[5,0.1,2.0,300.0],null],"cause":"backoff","chain":2,"tries":1,"settled_by":"ea844c3e766b3e35dda5295a5"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('mend:lost-1', 'mend', 'SUCCEEDED', 2, 1, 'bfc72ad1ca5b2950d1f49191323c4dc2', 'v1:9caf81d42500e2dabb2f830a5d39205b', '{"cents":100,"order_id":"lost-1"}', '"lost-1 bfc72ad1ca5b2950d1f49191323c4dc2"', NULL, NULL, NULL, 'recovered', 1798191392.749971, 1798191395.7970371, 9, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-2393-792e-b4f6-ab9ef5e59b0e/1","timeout":1.0,"claim":["ea844c3e766b3e35dda5295a9",1798191395.793462,1798191396.793462,"01a2ac8f-2393-792e-b4f6-ab9ef5e59b0e/1","01a2ac8f-2393-792e-b4f6-ab9ef5e59b0e/6",1],"terms":[null,0.0,[5,0.1,2.0,300.0],null],"cause":"backoff","chain":2,"tries":1,"settled_by":"ea844c3e766b3e35dda5295a9"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:declined-1', 'charge', 'DLQ', 1, 1, 'af9f78ff2637dfe2e9b534a402550b4d', 'v1:23bd31d9cf9cb317097c72282aa89ecd', '{"cents":100,"order_id":"declined-1"}', NULL, '"TerminalFailure"
"the provider said so"', NULL, NULL, 'given_up', 1798191395.867753, 1798191395.870537, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295aa",1798191395.867753,1798191455.867753,"01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/1","01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/1",1]}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:lost-2', 'charge', 'AMBIGUOUS', 1, 1, '5552d3e16b984456d204004621c2f9d0', 'v1:35f35754046d9671f0d1b439ba372284', '{"cents":100,"order_id":"lost-2"}', NULL, '"TimeoutError"
"the provider said so"', NULL, NULL, 'given_up', 1798191395.950837, 1798191395.953055, 2, '[["default","given_up","01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/1","1:AMBIGUOUS"]]', '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295ac",1798191395.950837,1798191455.950837,"01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/1","01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/3",1],"unknown":[1798191395.950837,1798191455.950837,1798191395.953055,null,0,false]}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:sign-1', 'charge', 'USER_ACTION_REQUIRED', 1, 1, '2615518af5f092dc7bdc7c069e535d22', 'v1:0e9fbb86b2f20434447af6f43770333a', '{"cents":100,"order_id":"sign-1"}', NULL, '"UserActionRequired"
"the provider said so"', NULL, NULL, 'given_up', 1798191398.045726, 1798191398.048666, 2, '[["default","given_up","01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/1","1:USER_ACTION_REQUIRED"]]', '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295ae",1798191398.045726,1798191458.045726,"01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/1","01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/5",1]}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:declined-2', 'charge', 'SUCCEEDED', 2, 2, '291f9ff50d5ff0e6124450c66137c299', 'v1:7d9bb4f2c298c3f868b5ad84c3a67c62', '{"cents":200,"order_id":"declined-2"}', '"declined-2 291f9ff50d5ff0e6124450c66137c299"', NULL, NULL, NULL, 'given_up', 1798191395.910732, 1798191405.9568388, 6, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a408",1798191405.950126,1798191465.950126,"counterfoil:charge:declined-2:2:1798191395911/1","01a2ac8f-5b4e-7e94-af35-52e0bbe2b5cd/1",1],"cause":"redo","chain":2,"redone":2,"earlier":["v1:3336da33def32de782a954ca149c671a"],"settled_by":"ea844c3e766b3e35dda5295a408"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:lost-3', 'charge', 'SUCCEEDED', 1, 1, 'ed488a1aadedd83fa8c483c5241b7378', 'v1:81505d17244bd131b2f27b0b239b4ec4', '{"cents":100,"order_id":"lost-3"}', '"x"', NULL, NULL, NULL, 'given_up', 1798191396.996754, 1798191406.083759, 4, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295ad",1798191396.996754,1798191456.996754,"01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/1","01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/4",1]}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:due', 'charge', 'SUCCEEDED', 1, 1, '6bbb5b232d7c3f659f9eb8680cd6df2c', 'v1:8e79896660308e4043937c7964447c77', '{"cents":100,"order_id":"due"}', '"due 6bbb5b232d7c3f659f9eb8680cd6df2c"', NULL, NULL, NULL, NULL, 1798191400.944148, 1798191400.949816, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"promises/0/charge:due","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a10",1798191400.944148,1798191460.944148,"promises/0/charge:due","",1],"settled_by":"ea844c3e766b3e35dda5295a10","managed_by":"promises/0/charge:due"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-retried', 'charge', 'SUCCEEDED', 2, 1, '69679f769ab14f3f9b8751d6dd7396f1', 'v1:78f2f2923f13274484276421fab2bd5d', '{"cents":100,"order_id":"busy-retried"}', '"busy-retried 69679f769ab14f3f9b8751d6dd7396f1"', NULL, NULL, NULL, 'retried', 1798191401.299508, 1798191401.4218626, 6, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-4925-744a-9012-3bcdbea2ccf7/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a12",1798191401.42037,1798191461.42037,"01a2ac8f-4925-744a-9012-3bcdbea2ccf7/1","01a2ac8f-4925-744a-9012-3bcdbea2ccf7/3",1],"cause":"retry","chain":2,"settled_by":"ea844c3e766b3e35dda5295a12"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:lost-resolved', 'charge', 'SUCCEEDED', 1, 1, 'af93081a3e705987538a0c116bb5512d', 'v1:2ba37ea69521877f4db74f27e2f3d475', '{"cents":100,"order_id":"lost-resolved"}', '"by hand"', NULL, NULL, NULL, 'resolved', 1798191401.482782, 1798191401.538532, 4, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-49f2-784d-be25-e6d413742709/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a13",1798191401.482782,1798191461.482782,"01a2ac8f-49f2-784d-be25-e6d413742709/1","01a2ac8f-49f2-784d-be25-e6d413742709/1",1]}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-woken', 'charge', 'SUCCEEDED', 2, 1, '41e52c4bdb23807697f2459e6badbf6c', 'v1:4e3d19a079fbd689551085f6b7c016f2', '{"cents":100,"order_id":"busy-woken"}', '"busy-woken 41e52c4bdb23807697f2459e6badbf6c"', NULL, NULL, NULL, 'woken', 1798191401.698508, 1798191401.8146756, 6, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-4a98-74b0-8179-083c1bcb80e7/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a17",1798191401.812839,1798191461.812839,"01a2ac8f-4a98-74b0-8179-083c1bcb80e7/1","01a2ac8f-4a98-74b0-8179-083c1bcb80e7/2",1],"cause":"retry","chain":2,"settled_by":"ea844c3e766b3e35dda5295a17"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:m0', 'charge', 'SUCCEEDED', 1, 1, '632f087dd92f95129af19981b6992418', 'v1:14d46f227e5bdbc8509278ead6a3ce52', '{"cents":100,"order_id":"m0"}', '"m0 632f087dd92f95129af19981b6992418"', NULL, NULL, NULL, 'many', 1798191402.009659, 1798191402.013894, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-4b6f-7f18-b67a-10c52ffeff0c/1/1000","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a19",1798191402.009659,1798191462.009659,"01a2ac8f-4b6f-7f18-b67a-10c52ffeff0c/1/1000","01a2ac8f-4b6f-7f18-b67a-10c52ffeff0c/2",1],"settled_by":"ea844c3e766b3e35dda5295a19"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:m1', 'charge', 'SUCCEEDED', 1, 1, '1c98a60e9e9a7503d20fad4bff606dbe', 'v1:37369340dac20ae5c61ac1fa7895c084', '{"cents":100,"order_id":"m1"}', '"m1 1c98a60e9e9a7503d20fad4bff606dbe"', NULL, NULL, NULL, 'many', 1798191402.018797, 1798191402.0233319, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-4b6f-7f18-b67a-10c52ffeff0c/1/1001","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a1b",1798191402.018797,1798191462.018797,"01a2ac8f-4b6f-7f18-b67a-10c52ffeff0c/1/1001","01a2ac8f-4b6f-7f18-b67a-10c52ffeff0c/2",1],"settled_by":"ea844c3e766b3e35dda5295a1b"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:m2', 'charge', 'SUCCEEDED', 1, 1, '4a2214d4bb845f0af2ad48519f0829a0', 'v1:80e2baa00e9173ef1689374a93704e1e', '{"cents":100,"order_id":"m2"}', '"m2 4a2214d4bb845f0af2ad48519f0829a0"', NULL, NULL, NULL, 'many', 1798191402.041496, 1798191402.0459626, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-4b6f-7f18-b67a-10c52ffeff0c/1/3","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a1d",1798191402.041496,1798191462.041496,"01a2ac8f-4b6f-7f18-b67a-10c52ffeff0c/1/3","01a2ac8f-4b6f-7f18-b67a-10c52ffeff0c/1",1],"settled_by":"ea844c3e766b3e35dda5295a1d"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-many', 'charge', 'SUCCEEDED', 2, 1, '2888fdbe79b0a00ff265a9efd281f771', 'v1:9b92f9f45583cced7ba63d2acb14a910', '{"cents":100,"order_id":"busy-many"}', '"busy-many 2888fdbe79b0a00ff265a9efd281f771"', NULL, NULL, NULL, 'many', 1798191402.005943, 1798191404.226369, 6, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-4b6f-7f18-b67a-10c52ffeff0c/1/0","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a402",1798191404.225073,1798191464.225073,"01a2ac8f-4b6f-7f18-b67a-10c52ffeff0c/1/0","01a2ac8f-4b6f-7f18-b67a-10c52ffeff0c/4",1],"cause":"retry","chain":2,"settled_by":"ea844c3e766b3e35dda5295a402"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:request', 'charge', 'SUCCEEDED', 1, 1, '1b44ad30dc30368cbe9a44b805560e4d', 'v1:6b0569ce4cb51f9a33c882d93cdc03e8', '{"cents":100,"order_id":"request"}', '"request 1b44ad30dc30368cbe9a44b805560e4d"', NULL, NULL, NULL, 'awaited', 1798191404.407981, 1798191404.4096158, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-54e2-769c-8e3c-e0d8b6985330/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a403",1798191404.407981,1798191464.407981,"01a2ac8f-54e2-769c-8e3c-e0d8b6985330/1","01a2ac8f-54e2-769c-8e3c-e0d8b6985330/2",1],"settled_by":"ea844c3e766b3e35dda5295a403"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('counterfoil.handoff:Next:A', 'counterfoil.handoff', 'SUCCEEDED', 1, 1, 'handoff:Next:A', 'v1:8b941e3cb9db1530562ffd7bf63713b7', '{"key":["Next","A"],"namespace":"default","task_queue":"promises","workflow":"Next"}
"A"', '"handoff:Next:A"', NULL, NULL, NULL, 'awaited', 1798191405.57918, 1798191405.586241, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-54e2-769c-8e3c-e0d8b6985330/1","timeout":10.0,"claim":["ea844c3e766b3e35dda5295a404",1798191405.57918,1798191415.57918,"01a2ac8f-54e2-769c-8e3c-e0d8b6985330/1","01a2ac8f-54e2-769c-8e3c-e0d8b6985330/7",1],"terms":[3600.0,60.0,[5,1.0,2.0,300.0],null],"own_key":"handoff:Next:A","settled_by":"ea844c3e766b3e35dda5295a404"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-cancelled', 'charge', 'FAILED_RETRYABLE', 1, 1, '6e4421719e8deb76b39ad7c278082e06', 'v1:15b0ccb9bdd943b58efc62aa3bb96580', '{"cents":100,"order_id":"busy-cancelled"}', NULL, '"RetryableFailure"
"the provider said so"', NULL, NULL, 'cancelled', 1798191405.659491, 1798191405.661897, 2, '[["default","cancelled","01a2ac8f-5a2d-78f7-8f73-c976ad5cd2ce/1","1:FAILED_RETRYABLE"]]', '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-5a2d-78f7-8f73-c976ad5cd2ce/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a405",1798191405.659491,1798191465.659491,"01a2ac8f-5a2d-78f7-8f73-c976ad5cd2ce/1","01a2ac8f-5a2d-78f7-8f73-c976ad5cd2ce/1",1]}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-orphan', 'charge', 'SUCCEEDED', 2, 1, '083e032bd0c70dad33393aeb9a4461e1', 'v1:8f3d331af27c6d3c886222320c833952', '{"cents":100,"order_id":"busy-orphan"}', '"busy-orphan 083e032bd0c70dad33393aeb9a4461e1"', NULL, NULL, NULL, 'given_up', 1798191399.094577, 1798191405.9137442, 7, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-33ea-7b32-a0a4-16ec654b5cd4/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a407",1798191405.912232,1798191465.912232,"counterfoil:charge:busy-orphan:2:1798191399095/1","01a2ac8f-5b31-7a96-b9b3-9a5500a091d3/1",1],"cause":"retry","chain":2,"settled_by":"ea844c3e766b3e35dda5295a407"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:busy-parked', 'charge', 'FAILED_RETRYABLE', 1, 1, '72ec574887fd28dfdab5b80d78eaa798', 'v1:36eb7245038f3b657a173e341ab4aaed', '{"cents":100,"order_id":"busy-parked"}', NULL, '"RetryableFailure"
"the provider said so"', NULL, NULL, 'still_waiting', 1798191405.798531, 1798191405.800672, 2, '[["default","still_waiting","01a2ac8f-5a9e-7c5d-a63a-e279e31a93d0/1","1:FAILED_RETRYABLE"]]', '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-5a9e-7c5d-a63a-e279e31a93d0/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a406",1798191405.798531,1798191465.798531,"01a2ac8f-5a9e-7c5d-a63a-e279e31a93d0/1","01a2ac8f-5a9e-7c5d-a63a-e279e31a93d0/2",1]}', NULL);
INSERT INTO public.counterfoil_records VALUES ('charge:piped', 'charge', 'SUCCEEDED', 1, 1, 'ac8c70fd6118d5d69d554f363caf121e', 'v1:cd6c7d1a2bb4bc5295164ab0c3c87a7b', '{"cents":100,"order_id":"piped"}', '"piped ac8c70fd6118d5d69d554f363caf121e"', NULL, NULL, NULL, 'pipeline', 1798191406.16901, 1798191406.170252, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-5c1d-7066-80f0-824f1d4f8640/1","timeout":60.0,"claim":["ea844c3e766b3e35dda5295a409",1798191406.16901,1798191466.16901,"01a2ac8f-5c1d-7066-80f0-824f1d4f8640/1","01a2ac8f-5c1d-7066-80f0-824f1d4f8640/2",1],"settled_by":"ea844c3e766b3e35dda5295a409"}', NULL);
INSERT INTO public.counterfoil_records VALUES ('counterfoil.handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0', 'counterfoil.handoff', 'SUCCEEDED', 1, 1, 'handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0', 'v1:f6e64c2886ce96cc2c6110036a61850f', '{"key":["checked.to.subscriber","23bf0d244a4cb62c85fc3aa0-0"],"namespace":"default","task_queue":"promises","workflow":"counterfoil.pipeline"}
{"input":"checked","pipeline":"subscriber","publication":"checked"}', '"handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0"', NULL, NULL, NULL, 'pipeline', 1798191406.286742, 1798191406.2954798, 2, NULL, '{"namespace":"default","task_queue":"promises","step":"01a2ac8f-5c1d-7066-80f0-824f1d4f8640/1","timeout":10.0,"claim":["ea844c3e766b3e35dda5295a40a",1798191406.286742,1798191416.286742,"01a2ac8f-5c1d-7066-80f0-824f1d4f8640/1","01a2ac8f-5c1d-7066-80f0-824f1d4f8640/7",1],"terms":[3600.0,60.0,[5,1.0,2.0,300.0],null],"own_key":"handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0","settled_by":"ea844c3e766b3e35dda5295a40a"}', NULL);
INSERT INTO public.counterfoil_settings VALUES ('log_id', '09733b9b5c704593a6ad9397418ce3ad');
INSERT INTO public.counterfoil_version VALUES ('0003');
SELECT pg_catalog.setval('public.counterfoil_decisions_position_seq', 8, true);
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
ALTER TABLE ONLY public.counterfoil_records
    ADD CONSTRAINT counterfoil_records_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.counterfoil_settings
    ADD CONSTRAINT counterfoil_settings_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.counterfoil_version
    ADD CONSTRAINT counterfoil_version_pkc PRIMARY KEY (version_num);
CREATE INDEX counterfoil_awaits_open ON public.counterfoil_awaits USING btree (id) WHERE (state = 'OPEN'::text);
CREATE INDEX counterfoil_awaits_wake ON public.counterfoil_awaits USING btree (wake_at) WHERE (wake_at IS NOT NULL);
CREATE INDEX counterfoil_decisions_id ON public.counterfoil_decisions USING btree (id);
CREATE INDEX counterfoil_delay_log_command ON public.counterfoil_delay_log USING btree (command_id);
CREATE INDEX counterfoil_delay_messages_due ON public.counterfoil_delay_messages USING btree (shard, route, wake_at) WHERE (wake_at IS NOT NULL);
CREATE INDEX counterfoil_delay_messages_state ON public.counterfoil_delay_messages USING btree (state, message_id) WHERE (state = ANY (ARRAY['RETRY_WAIT'::text, 'PUBLISHING'::text, 'UNCERTAIN'::text, 'DEAD_LETTER'::text]));
CREATE INDEX counterfoil_delay_outbox_shard ON public.counterfoil_delay_outbox USING btree (shard, number);
CREATE INDEX counterfoil_records_due ON public.counterfoil_records USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX counterfoil_records_state ON public.counterfoil_records USING btree (state, id) WHERE (state <> 'SUCCEEDED'::text);
