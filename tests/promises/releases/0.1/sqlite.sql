BEGIN TRANSACTION;
CREATE TABLE counterfoil_attempts (
	id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	generation INTEGER NOT NULL, 
	cause TEXT NOT NULL, 
	state TEXT NOT NULL, 
	provider_key TEXT NOT NULL, 
	started_at DOUBLE, 
	ended_at DOUBLE, 
	reason TEXT, 
	error TEXT, 
	output TEXT, 
	PRIMARY KEY (id, number)
);
INSERT INTO "counterfoil_attempts" VALUES('mend:busy-1',1,1,'first','FAILED_RETRYABLE','fbe5a6647af5e944dc5c78ba61c12437',1.79819140869801783562e+09,1.79819140870099520679e+09,NULL,'"RetryableFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('mend:lost-1',1,1,'first','FAILED_RETRYABLE','bfc72ad1ca5b2950d1f49191323c4dc2',1.79819140975401687621e+09,1.798191411790980339e+09,'a lookup found no trace of the write','"TimeoutError"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('charge:busy-retried',1,1,'first','FAILED_RETRYABLE','69679f769ab14f3f9b8751d6dd7396f1',1.7981914182139992714e+09,1.7981914182170166969e+09,NULL,'"RetryableFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('charge:busy-woken',1,1,'first','FAILED_RETRYABLE','41e52c4bdb23807697f2459e6badbf6c',1.79819141864598250387e+09,1798191418.649,NULL,'"RetryableFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('charge:busy-many',1,1,'first','FAILED_RETRYABLE','2888fdbe79b0a00ff265a9efd281f771',1.79819141897500896446e+09,1.79819141897798633576e+09,NULL,'"RetryableFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('charge:busy-orphan',1,1,'first','FAILED_RETRYABLE','083e032bd0c70dad33393aeb9a4461e1',1.79819141609101748463e+09,1.79819141609399461749e+09,NULL,'"RetryableFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('charge:declined-2',1,1,'first','DLQ','9dfb54f18a564481db9798cae54891e1',1.79819141290700721738e+09,1.79819141291099047659e+09,NULL,'"TerminalFailure"
"the provider said so"',NULL);
CREATE TABLE counterfoil_awaits (
	id TEXT NOT NULL, 
	step TEXT NOT NULL, 
	state TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	updated_at DOUBLE NOT NULL, 
	deadline DOUBLE, 
	assignee TEXT, 
	tenant TEXT, 
	payload TEXT, 
	ticket TEXT, 
	answer TEXT, 
	reserve TEXT, 
	wake_at DOUBLE, 
	version BIGINT NOT NULL, 
	waiters TEXT, 
	detail TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "counterfoil_awaits" VALUES('approval:answered','approval','COMPLETED',1.79819142042098784441e+09,1.7981914205119953155e+09,1798192020.421,NULL,NULL,'null','null
null','true',NULL,NULL,4,NULL,'{"opener": ["default", "awaited"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": ["a1c6554d84ba0fce", "operator", "on call", 1798191420.5119953], "reserve_stamp": null, "taken": true, "refused": null}');
INSERT INTO "counterfoil_awaits" VALUES('approval:late','approval','TIMED_OUT',1.79819142056200504298e+09,1.79819142159100770947e+09,1798191421.562,NULL,NULL,'null','null
null',NULL,NULL,NULL,2,NULL,'{"opener": ["default", "awaited"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": null, "reserve_stamp": null, "taken": false, "refused": null}');
INSERT INTO "counterfoil_awaits" VALUES('approval:open','approval','OPEN',1.79819142181900882724e+09,1.79819142181900882724e+09,4951791421.819,'finance',NULL,'null','null
null',NULL,NULL,NULL,1,'[["default", "still_waiting"]]','{"opener": ["default", "still_waiting"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": null, "reserve_stamp": null, "taken": false, "refused": null}');
INSERT INTO "counterfoil_awaits" VALUES('check:23bf0d244a4cb62c85fc3aa0-0','check','COMPLETED',1.79819142230599069592e+09,1.79819142233298730855e+09,1798192022.306,NULL,NULL,'"piped ac8c70fd6118d5d69d554f363caf121e"','null
null','"checked"',NULL,NULL,4,NULL,'{"opener": ["default", "pipeline"], "terms": [{}, "interaction-id", "interaction-api", false], "stamp": ["6adcbc3d6a59554c", "operator", "on call", 1798191422.3329873], "reserve_stamp": null, "taken": true, "refused": null}');
CREATE TABLE counterfoil_decisions (
	id TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	decided_by TEXT NOT NULL, 
	decided_at DOUBLE NOT NULL, 
	reason TEXT NOT NULL, 
	data TEXT, 
	position INTEGER NOT NULL, 
	PRIMARY KEY (position)
);
INSERT INTO "counterfoil_decisions" VALUES('mend:lost-1',1,'not_found','lookup',1.798191411790980339e+09,'a lookup found no trace of the write',NULL,1);
INSERT INTO "counterfoil_decisions" VALUES('charge:busy-retried',1,'retry','a signal',1.7981914183009834289e+09,'',NULL,2);
INSERT INTO "counterfoil_decisions" VALUES('charge:lost-resolved',1,'happened','a signal',1.79819141845499563215e+09,'',NULL,3);
INSERT INTO "counterfoil_decisions" VALUES('charge:busy-woken',1,'retry','on call',1.79819141870999336246e+09,'up',NULL,4);
INSERT INTO "counterfoil_decisions" VALUES('charge:busy-many',1,'retry','a signal',1.79819142030201864239e+09,'',NULL,5);
INSERT INTO "counterfoil_decisions" VALUES('charge:busy-orphan',1,'retry','on call',1.79819142192498302454e+09,'',NULL,6);
INSERT INTO "counterfoil_decisions" VALUES('charge:declined-2',1,'redo','on call',1798191421.95898,'new card','{"cents":100,"order_id":"declined-2"}',7);
INSERT INTO "counterfoil_decisions" VALUES('charge:lost-3',1,'happened','on call',1.79819142213001108166e+09,'',NULL,8);
CREATE TABLE counterfoil_delay_events (
	message_id TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	generation INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	happened_at DOUBLE NOT NULL, 
	deliver_at DOUBLE NOT NULL, 
	command_id TEXT, 
	asked_by TEXT, 
	reason TEXT, 
	PRIMARY KEY (message_id, version, generation)
);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:waiting',1,1,'SCHEDULED',1.79819141759698390963e+09,4951791417.14605,'promises/0/eaf3405d603b4325bfcc5a75568c5fcd','workflow ''delayed''',NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:cancelled',1,1,'SCHEDULED',1.79819141772098255163e+09,1.79827781764012408251e+09,'promises/0/f0d336b186334323980a583e17c0530d','workflow ''delayed''',NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:due',1,1,'SCHEDULED',1.7981914178469924927e+09,1.79819141775617098808e+09,'promises/0/4e8efe69e2944a7e940d910fddf6686e','workflow ''delayed''',NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:due',2,1,'PUBLISHING',1.79819141786501693726e+09,1.79819141775617098808e+09,NULL,NULL,NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:due',3,1,'PUBLISHED',1.79819141787700653069e+09,1.79819141775617098808e+09,NULL,NULL,NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:cancelled',2,1,'SUPERSEDED',1.79819141799601602558e+09,1.79827781764012408251e+09,'promises/0/19f75a9117e243db8c2b27f68f9e6d58','workflow ''delayed''',NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:cancelled',2,2,'SCHEDULED',1.79819141799601602558e+09,1.79836421788014101975e+09,'promises/0/19f75a9117e243db8c2b27f68f9e6d58','workflow ''delayed''',NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:cancelled',3,2,'CANCELED',1.79819141810899066919e+09,1.79836421788014101975e+09,'promises/0/d67e4d1d1bc44efabfe47e93ae80d1db','workflow ''delayed''',NULL);
CREATE TABLE counterfoil_delay_log (
	shard TEXT NOT NULL, 
	position BIGINT NOT NULL, 
	command_id TEXT NOT NULL, 
	message_id TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	queued_at DOUBLE NOT NULL, 
	retry_until DOUBLE NOT NULL, 
	size INTEGER NOT NULL, 
	prepared TEXT, 
	outcome TEXT, 
	version INTEGER, 
	generation INTEGER, 
	PRIMARY KEY (shard, position)
);
INSERT INTO "counterfoil_delay_log" VALUES('promises/0',1,'promises/0/eaf3405d603b4325bfcc5a75568c5fcd','promises/0/charge:waiting','aa27b0a16593db78efc057924b8600eb10886dfc3b3a7feedb8fe02b7bc9f26f',1.79819141721698188781e+09,1800783417.14605,378,NULL,'SCHEDULED',1,1);
INSERT INTO "counterfoil_delay_log" VALUES('promises/0',2,'promises/0/f0d336b186334323980a583e17c0530d','promises/0/charge:cancelled','b8b9771465ba34a75467a2043335c235c5ba4b6be015507df8b3b3828c05e362',1.79819141769100880622e+09,1.80078341764012408261e+09,382,NULL,'SCHEDULED',1,1);
INSERT INTO "counterfoil_delay_log" VALUES('promises/0',3,'promises/0/4e8efe69e2944a7e940d910fddf6686e','promises/0/charge:due','ca4b14bdd9102bde8cab82d235ef48177e6c679ca6127cf348448ca09db5b166',1.79819141781001830097e+09,1.80078341775617098811e+09,370,NULL,'SCHEDULED',1,1);
INSERT INTO "counterfoil_delay_log" VALUES('promises/0',4,'promises/0/19f75a9117e243db8c2b27f68f9e6d58','promises/0/charge:cancelled','116df6de77f4861d994694cba51181bc21d2ea0d9efdc02235015de81522a22d',1.79819141790500879292e+09,1.80078341788014101984e+09,296,NULL,'RESCHEDULED',2,2);
INSERT INTO "counterfoil_delay_log" VALUES('promises/0',5,'promises/0/d67e4d1d1bc44efabfe47e93ae80d1db','promises/0/charge:cancelled','77bc08f4b2e37db087a38a49a44a4771cb3271d0b4fcb77987a8fa211db2f20f',1.79819141805000901222e+09,1.80078341802823090559e+09,263,NULL,'CANCELED',3,2);
CREATE TABLE counterfoil_delay_messages (
	message_id TEXT NOT NULL, 
	shard TEXT NOT NULL, 
	route TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	state TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	generation INTEGER NOT NULL, 
	deliver_at DOUBLE NOT NULL, 
	expire_at DOUBLE, 
	wake_at DOUBLE, 
	updated_at DOUBLE NOT NULL, 
	effect_id TEXT, 
	effect_version BIGINT, 
	attempt INTEGER, 
	recorded BOOLEAN NOT NULL, 
	reason TEXT, 
	body TEXT, 
	PRIMARY KEY (message_id)
);
INSERT INTO "counterfoil_delay_messages" VALUES('promises/0/charge:waiting','promises/0','charge','default','SCHEDULED',1,1,4951791417.14605,NULL,4951791417.14605,1.79819141759698390963e+09,NULL,NULL,NULL,0,NULL,'{"cents":100,"order_id":"waiting"}');
INSERT INTO "counterfoil_delay_messages" VALUES('promises/0/charge:cancelled','promises/0','charge','default','CANCELED',3,2,1.79836421788014101975e+09,NULL,NULL,1.79819141810899066919e+09,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "counterfoil_delay_messages" VALUES('promises/0/charge:due','promises/0','charge','default','PUBLISHED',3,1,1.79819141775617098808e+09,NULL,NULL,1.79819141787700653069e+09,'charge:due',2,1,0,NULL,NULL);
CREATE TABLE counterfoil_delay_outbox (
	number INTEGER NOT NULL, 
	shard TEXT NOT NULL, 
	command_id TEXT NOT NULL, 
	message_id TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	queued_at DOUBLE NOT NULL, 
	retry_until DOUBLE NOT NULL, 
	prepared TEXT NOT NULL, 
	PRIMARY KEY (number)
);
CREATE TABLE counterfoil_delay_partitions (
	shard TEXT NOT NULL, 
	head BIGINT NOT NULL, 
	PRIMARY KEY (shard)
);
INSERT INTO "counterfoil_delay_partitions" VALUES('promises/0',5);
CREATE TABLE counterfoil_delay_quotas (
	scope TEXT NOT NULL, 
	name TEXT NOT NULL, 
	maximum BIGINT NOT NULL, 
	PRIMARY KEY (scope, name)
);
CREATE TABLE counterfoil_delay_shards (
	shard TEXT NOT NULL, 
	epoch BIGINT NOT NULL, 
	checkpoint BIGINT NOT NULL, 
	wake_at DOUBLE, 
	lease_until DOUBLE NOT NULL, 
	PRIMARY KEY (shard)
);
INSERT INTO "counterfoil_delay_shards" VALUES('promises/0',1,5,4951791417.14605,0.0);
CREATE TABLE counterfoil_delay_usage (
	scope TEXT NOT NULL, 
	name TEXT NOT NULL, 
	shard TEXT NOT NULL, 
	messages BIGINT NOT NULL, 
	PRIMARY KEY (scope, name, shard)
);
INSERT INTO "counterfoil_delay_usage" VALUES('tenant','default','promises/0',1);
INSERT INTO "counterfoil_delay_usage" VALUES('route','promises/charge','promises/0',1);
CREATE TABLE counterfoil_records (
	id TEXT NOT NULL, 
	command TEXT NOT NULL, 
	state TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	generation INTEGER NOT NULL, 
	provider_key TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	input TEXT, 
	output TEXT, 
	error TEXT, 
	reason TEXT, 
	flag TEXT, 
	workflow_id TEXT, 
	created_at DOUBLE NOT NULL, 
	updated_at DOUBLE NOT NULL, 
	version BIGINT NOT NULL, 
	waiters TEXT, 
	detail TEXT NOT NULL, 
	due_at DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "counterfoil_records" VALUES('charge:coded','charge','SUCCEEDED',1,1,'ea4905a5c115a347da1a15bf82c748ee','v1:a061ba90e35fcb7ca11cfab1cb7326a0','#["default", "coded", true, "CloKHAoIZW5jb2RpbmcSEGJpbmFyeS9lbmNyeXB0ZWQSOqdDVisyXM3h4/a/pHaH31pRrwbGsfiteIzc/CiKZuH6LKaFFh/A/60AUsnCNpJp3aCKz/RcLsHCdhI="]','#["default", "coded", true, "CmIKHAoIZW5jb2RpbmcSEGJpbmFyeS9lbmNyeXB0ZWQSQqdDVisyXM3h4/a/pHaH31pRrwbGsfiteIzUpWmGZ+rqf+HeExbA5u5aQ5yWcawzjbXUjKZSe5HEMldc5EnX5g2NLQ=="]',NULL,NULL,NULL,'coded',1.79819140828301310538e+09,1.79819140828575849532e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-63d4-7ba9-943a-f536b877611a/1","timeout":60.0,"claim":["8541119ad4dbb8ea0569a5cc0",1798191408.283013,1798191468.283013,"01a2ac8f-63d4-7ba9-943a-f536b877611a/1","01a2ac8f-63d4-7ba9-943a-f536b877611a/1",1],"settled_by":"8541119ad4dbb8ea0569a5cc0"}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:plain','charge','SUCCEEDED',1,1,'1712536fa55b4cf14805417bb6adace8','v1:bf4b77f3fc4b580995733e4d07093724','{"cents":100,"order_id":"plain"}','"plain 1712536fa55b4cf14805417bb6adace8"',NULL,NULL,NULL,'plain',1.79819140852598094936e+09,1.79819140853229498863e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-651d-7b08-b8a6-e8f74a757173/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab80",1798191408.525981,1798191468.525981,"01a2ac8f-651d-7b08-b8a6-e8f74a757173/1","01a2ac8f-651d-7b08-b8a6-e8f74a757173/1",1],"settled_by":"c793c4018e2f2f1b0d84bab80"}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:é%3A1','charge','SUCCEEDED',1,1,'d0105872cf50ec5cea4cbc3af4554022','v1:24e32d388d33fb05c5f7e1a1388c1b4e','{"cents":100,"order_id":"\u00e9:1"}','"\u00e9:1 d0105872cf50ec5cea4cbc3af4554022"',NULL,NULL,NULL,'executed',1798191408.60001,1.79819140860213279721e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-65af-7bfb-9cfc-a9d9855e388c/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab81",1798191408.60001,1798191468.60001,"01a2ac8f-65af-7bfb-9cfc-a9d9855e388c/1","01a2ac8f-65af-7bfb-9cfc-a9d9855e388c/1",1],"settled_by":"c793c4018e2f2f1b0d84bab81"}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:local','charge','SUCCEEDED',1,1,'4af75804eafe8fa78e83ad5a1dab2ceb','v1:e566b356e4348d10ec448533d4c43dde','{"cents":100,"order_id":"local"}','"local 4af75804eafe8fa78e83ad5a1dab2ceb"',NULL,NULL,NULL,'executed',1.7981914086159825325e+09,1.79819140861898779867e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-65af-7bfb-9cfc-a9d9855e388c/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab82",1798191408.6159825,1798191468.6159825,"01a2ac8f-65af-7bfb-9cfc-a9d9855e388c/1","01a2ac8f-65af-7bfb-9cfc-a9d9855e388c/2",1],"settled_by":"c793c4018e2f2f1b0d84bab82"}',NULL);
INSERT INTO "counterfoil_records" VALUES('mend:busy-1','mend','SUCCEEDED',2,1,'fbe5a6647af5e944dc5c78ba61c12437','v1:d0a323267bb8e2907a680b61fd075106','{"cents":100,"order_id":"busy-1"}','"busy-1 fbe5a6647af5e944dc5c78ba61c12437"',NULL,NULL,NULL,'recovered',1.79819140869801783562e+09,1.79819140973807287215e+09,4,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-6611-70a8-926e-937da6e0b83b/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab85",1798191409.7330153,1798191469.7330153,"01a2ac8f-6611-70a8-926e-937da6e0b83b/1","01a2ac8f-6611-70a8-926e-937da6e0b83b/2",1],"terms":[null,0.0,[5,0.1,2.0,300.0],null],"cause":"backoff","chain":2,"tries":1,"settled_by":"c793c4018e2f2f1b0d84bab85"}',NULL);
INSERT INTO "counterfoil_records" VALUES('mend:lost-1','mend','SUCCEEDED',2,1,'bfc72ad1ca5b2950d1f49191323c4dc2','v1:9caf81d42500e2dabb2f830a5d39205b','{"cents":100,"order_id":"lost-1"}','"lost-1 bfc72ad1ca5b2950d1f49191323c4dc2"',NULL,NULL,NULL,'recovered',1.79819140975401687621e+09,1.79819141279519748681e+09,9,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-6611-70a8-926e-937da6e0b83b/1","timeout":1.0,"claim":["c793c4018e2f2f1b0d84bab89",1798191412.7919807,1798191413.7919807,"01a2ac8f-6611-70a8-926e-937da6e0b83b/1","01a2ac8f-6611-70a8-926e-937da6e0b83b/6",1],"terms":[null,0.0,[5,0.1,2.0,300.0],null],"cause":"backoff","chain":2,"tries":1,"settled_by":"c793c4018e2f2f1b0d84bab89"}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:declined-1','charge','DLQ',1,1,'af9f78ff2637dfe2e9b534a402550b4d','v1:23bd31d9cf9cb317097c72282aa89ecd','{"cents":100,"order_id":"declined-1"}',NULL,'"TerminalFailure"
"the provider said so"',NULL,NULL,'given_up',1.79819141286500406261e+09,1.79819141286798119547e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-7651-7799-9242-43193c5defd2/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab8a",1798191412.865004,1798191472.865004,"01a2ac8f-7651-7799-9242-43193c5defd2/1","01a2ac8f-7651-7799-9242-43193c5defd2/1",1]}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:declined-2','charge','SUCCEEDED',2,2,'291f9ff50d5ff0e6124450c66137c299','v1:7d9bb4f2c298c3f868b5ad84c3a67c62','{"cents":200,"order_id":"declined-2"}','"declined-2 291f9ff50d5ff0e6124450c66137c299"',NULL,NULL,NULL,'given_up',1.79819141290700721738e+09,1.79819142203779768936e+09,6,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-7651-7799-9242-43193c5defd2/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab8408",1798191422.0320032,1798191482.0320032,"counterfoil:charge:declined-2:2:1798191412907/1","01a2ac8f-9a15-7a5a-b48f-dcf55403963a/1",1],"cause":"redo","chain":2,"redone":2,"earlier":["v1:3336da33def32de782a954ca149c671a"],"settled_by":"c793c4018e2f2f1b0d84bab8408"}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:lost-2','charge','AMBIGUOUS',1,1,'5552d3e16b984456d204004621c2f9d0','v1:35f35754046d9671f0d1b439ba372284','{"cents":100,"order_id":"lost-2"}',NULL,'"TimeoutError"
"the provider said so"',NULL,NULL,'given_up',1.79819141294599318505e+09,1.79819141294800496095e+09,2,'[["default","given_up","01a2ac8f-7651-7799-9242-43193c5defd2/1","1:AMBIGUOUS"]]','{"namespace":"default","task_queue":"promises","step":"01a2ac8f-7651-7799-9242-43193c5defd2/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab8c",1798191412.9459932,1798191472.9459932,"01a2ac8f-7651-7799-9242-43193c5defd2/1","01a2ac8f-7651-7799-9242-43193c5defd2/3",1],"unknown":[1798191412.9459932,1798191472.9459932,1798191412.948005,null,0,false]}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:lost-3','charge','SUCCEEDED',1,1,'ed488a1aadedd83fa8c483c5241b7378','v1:81505d17244bd131b2f27b0b239b4ec4','{"cents":100,"order_id":"lost-3"}','"x"',NULL,NULL,NULL,'given_up',1.79819141399499177929e+09,1.79819142213001108166e+09,4,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-7651-7799-9242-43193c5defd2/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab8d",1798191413.9949918,1798191473.9949918,"01a2ac8f-7651-7799-9242-43193c5defd2/1","01a2ac8f-7651-7799-9242-43193c5defd2/4",1]}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:sign-1','charge','USER_ACTION_REQUIRED',1,1,'2615518af5f092dc7bdc7c069e535d22','v1:0e9fbb86b2f20434447af6f43770333a','{"cents":100,"order_id":"sign-1"}',NULL,'"UserActionRequired"
"the provider said so"',NULL,NULL,'given_up',1.79819141504600191116e+09,1.79819141504901933671e+09,2,'[["default","given_up","01a2ac8f-7651-7799-9242-43193c5defd2/1","1:USER_ACTION_REQUIRED"]]','{"namespace":"default","task_queue":"promises","step":"01a2ac8f-7651-7799-9242-43193c5defd2/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab8e",1798191415.046002,1798191475.046002,"01a2ac8f-7651-7799-9242-43193c5defd2/1","01a2ac8f-7651-7799-9242-43193c5defd2/5",1]}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-orphan','charge','SUCCEEDED',2,1,'083e032bd0c70dad33393aeb9a4461e1','v1:8f3d331af27c6d3c886222320c833952','{"cents":100,"order_id":"busy-orphan"}','"busy-orphan 083e032bd0c70dad33393aeb9a4461e1"',NULL,NULL,NULL,'given_up',1.79819141609101748463e+09,1.79819142198759651185e+09,7,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-7651-7799-9242-43193c5defd2/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab8407",1798191421.984005,1798191481.984005,"counterfoil:charge:busy-orphan:2:1798191416091/1","01a2ac8f-99f0-7aee-947f-207dbfce7e04/1",1],"cause":"retry","chain":2,"settled_by":"c793c4018e2f2f1b0d84bab8407"}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:due','charge','SUCCEEDED',1,1,'6bbb5b232d7c3f659f9eb8680cd6df2c','v1:8e79896660308e4043937c7964447c77','{"cents":100,"order_id":"due"}','"due 6bbb5b232d7c3f659f9eb8680cd6df2c"',NULL,NULL,NULL,NULL,1.79819141786501693726e+09,1.79819141787103891367e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"promises/0/charge:due","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab810",1798191417.865017,1798191477.865017,"promises/0/charge:due","",1],"settled_by":"c793c4018e2f2f1b0d84bab810","managed_by":"promises/0/charge:due"}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-retried','charge','SUCCEEDED',2,1,'69679f769ab14f3f9b8751d6dd7396f1','v1:78f2f2923f13274484276421fab2bd5d','{"cents":100,"order_id":"busy-retried"}','"busy-retried 69679f769ab14f3f9b8751d6dd7396f1"',NULL,NULL,NULL,'retried',1.7981914182139992714e+09,1.79819141834119296079e+09,6,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-8b34-767d-bb6a-0c9807d7a4f9/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab812",1798191418.3390036,1798191478.3390036,"01a2ac8f-8b34-767d-bb6a-0c9807d7a4f9/1","01a2ac8f-8b34-767d-bb6a-0c9807d7a4f9/3",1],"cause":"retry","chain":2,"settled_by":"c793c4018e2f2f1b0d84bab812"}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:lost-resolved','charge','SUCCEEDED',1,1,'af93081a3e705987538a0c116bb5512d','v1:2ba37ea69521877f4db74f27e2f3d475','{"cents":100,"order_id":"lost-resolved"}','"by hand"',NULL,NULL,NULL,'resolved',1.79819141840599179267e+09,1.79819141845499563215e+09,4,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-8c06-7b9e-902b-1f6da72e1a97/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab813",1798191418.4059918,1798191478.4059918,"01a2ac8f-8c06-7b9e-902b-1f6da72e1a97/1","01a2ac8f-8c06-7b9e-902b-1f6da72e1a97/1",1]}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-woken','charge','SUCCEEDED',2,1,'41e52c4bdb23807697f2459e6badbf6c','v1:4e3d19a079fbd689551085f6b7c016f2','{"cents":100,"order_id":"busy-woken"}','"busy-woken 41e52c4bdb23807697f2459e6badbf6c"',NULL,NULL,NULL,'woken',1.79819141864598250387e+09,1.79819141874146366114e+09,6,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-8cc4-7ef6-b708-b276dca7741d/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab817",1798191418.7390015,1798191478.7390015,"01a2ac8f-8cc4-7ef6-b708-b276dca7741d/1","01a2ac8f-8cc4-7ef6-b708-b276dca7741d/2",1],"cause":"retry","chain":2,"settled_by":"c793c4018e2f2f1b0d84bab817"}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:m0','charge','SUCCEEDED',1,1,'632f087dd92f95129af19981b6992418','v1:14d46f227e5bdbc8509278ead6a3ce52','{"cents":100,"order_id":"m0"}','"m0 632f087dd92f95129af19981b6992418"',NULL,NULL,NULL,'many',1.79819141896800851823e+09,1.79819141897618150712e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-8d97-77d9-9f88-165b8ada6e61/1/1000","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab818",1798191418.9680085,1798191478.9680085,"01a2ac8f-8d97-77d9-9f88-165b8ada6e61/1/1000","01a2ac8f-8d97-77d9-9f88-165b8ada6e61/2",1],"settled_by":"c793c4018e2f2f1b0d84bab818"}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-many','charge','SUCCEEDED',2,1,'2888fdbe79b0a00ff265a9efd281f771','v1:9b92f9f45583cced7ba63d2acb14a910','{"cents":100,"order_id":"busy-many"}','"busy-many 2888fdbe79b0a00ff265a9efd281f771"',NULL,NULL,NULL,'many',1.79819141897500896446e+09,1.79819142034858942035e+09,6,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-8d97-77d9-9f88-165b8ada6e61/1/0","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab8402",1798191420.3459933,1798191480.3459933,"01a2ac8f-8d97-77d9-9f88-165b8ada6e61/1/0","01a2ac8f-8d97-77d9-9f88-165b8ada6e61/4",1],"cause":"retry","chain":2,"settled_by":"c793c4018e2f2f1b0d84bab8402"}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:m1','charge','SUCCEEDED',1,1,'1c98a60e9e9a7503d20fad4bff606dbe','v1:37369340dac20ae5c61ac1fa7895c084','{"cents":100,"order_id":"m1"}','"m1 1c98a60e9e9a7503d20fad4bff606dbe"',NULL,NULL,NULL,'many',1.79819141897899198532e+09,1.79819141898111915581e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-8d97-77d9-9f88-165b8ada6e61/1/1001","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab81a",1798191418.978992,1798191478.978992,"01a2ac8f-8d97-77d9-9f88-165b8ada6e61/1/1001","01a2ac8f-8d97-77d9-9f88-165b8ada6e61/2",1],"settled_by":"c793c4018e2f2f1b0d84bab81a"}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:m2','charge','SUCCEEDED',1,1,'4a2214d4bb845f0af2ad48519f0829a0','v1:80e2baa00e9173ef1689374a93704e1e','{"cents":100,"order_id":"m2"}','"m2 4a2214d4bb845f0af2ad48519f0829a0"',NULL,NULL,NULL,'many',1.79819141898699855807e+09,1.7981914189901313782e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-8d97-77d9-9f88-165b8ada6e61/1/3","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab81d",1798191418.9869986,1798191478.9869986,"01a2ac8f-8d97-77d9-9f88-165b8ada6e61/1/3","01a2ac8f-8d97-77d9-9f88-165b8ada6e61/1",1],"settled_by":"c793c4018e2f2f1b0d84bab81d"}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:request','charge','SUCCEEDED',1,1,'1b44ad30dc30368cbe9a44b805560e4d','v1:6b0569ce4cb51f9a33c882d93cdc03e8','{"cents":100,"order_id":"request"}','"request 1b44ad30dc30368cbe9a44b805560e4d"',NULL,NULL,NULL,'awaited',1.79819142045100188254e+09,1.7981914204528381824e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-93e8-7b52-b1b3-c05c93d8b13a/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab8403",1798191420.451002,1798191480.451002,"01a2ac8f-93e8-7b52-b1b3-c05c93d8b13a/1","01a2ac8f-93e8-7b52-b1b3-c05c93d8b13a/2",1],"settled_by":"c793c4018e2f2f1b0d84bab8403"}',NULL);
INSERT INTO "counterfoil_records" VALUES('counterfoil.handoff:Next:A','counterfoil.handoff','SUCCEEDED',1,1,'handoff:Next:A','v1:8b941e3cb9db1530562ffd7bf63713b7','{"key":["Next","A"],"namespace":"default","task_queue":"promises","workflow":"Next"}
"A"','"handoff:Next:A"',NULL,NULL,NULL,'awaited',1.79819142160299730304e+09,1.79819142161750173563e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-93e8-7b52-b1b3-c05c93d8b13a/1","timeout":10.0,"claim":["c793c4018e2f2f1b0d84bab8404",1798191421.6029973,1798191431.6029973,"01a2ac8f-93e8-7b52-b1b3-c05c93d8b13a/1","01a2ac8f-93e8-7b52-b1b3-c05c93d8b13a/7",1],"terms":[3600.0,60.0,[5,1.0,2.0,300.0],null],"own_key":"handoff:Next:A","settled_by":"c793c4018e2f2f1b0d84bab8404"}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-cancelled','charge','FAILED_RETRYABLE',1,1,'6e4421719e8deb76b39ad7c278082e06','v1:15b0ccb9bdd943b58efc62aa3bb96580','{"cents":100,"order_id":"busy-cancelled"}',NULL,'"RetryableFailure"
"the provider said so"',NULL,NULL,'cancelled',1.79819142171198868753e+09,1.79819142171500635143e+09,2,'[["default","cancelled","01a2ac8f-98cf-71fc-a2b2-061246db8b75/1","1:FAILED_RETRYABLE"]]','{"namespace":"default","task_queue":"promises","step":"01a2ac8f-98cf-71fc-a2b2-061246db8b75/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab8405",1798191421.7119887,1798191481.7119887,"01a2ac8f-98cf-71fc-a2b2-061246db8b75/1","01a2ac8f-98cf-71fc-a2b2-061246db8b75/1",1]}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-parked','charge','FAILED_RETRYABLE',1,1,'72ec574887fd28dfdab5b80d78eaa798','v1:36eb7245038f3b657a173e341ab4aaed','{"cents":100,"order_id":"busy-parked"}',NULL,'"RetryableFailure"
"the provider said so"',NULL,NULL,'still_waiting',1.79819142185900068277e+09,1.79819142186201810836e+09,2,'[["default","still_waiting","01a2ac8f-994b-7b63-8acf-0426c7f67c92/1","1:FAILED_RETRYABLE"]]','{"namespace":"default","task_queue":"promises","step":"01a2ac8f-994b-7b63-8acf-0426c7f67c92/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab8406",1798191421.8590007,1798191481.8590007,"01a2ac8f-994b-7b63-8acf-0426c7f67c92/1","01a2ac8f-994b-7b63-8acf-0426c7f67c92/2",1]}',NULL);
INSERT INTO "counterfoil_records" VALUES('charge:piped','charge','SUCCEEDED',1,1,'ac8c70fd6118d5d69d554f363caf121e','v1:cd6c7d1a2bb4bc5295164ab0c3c87a7b','{"cents":100,"order_id":"piped"}','"piped ac8c70fd6118d5d69d554f363caf121e"',NULL,NULL,NULL,'pipeline',1.79819142224399137501e+09,1.79819142224796676638e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-9ac8-772b-b218-9aba25ec52ea/1","timeout":60.0,"claim":["c793c4018e2f2f1b0d84bab8409",1798191422.2439914,1798191482.2439914,"01a2ac8f-9ac8-772b-b218-9aba25ec52ea/1","01a2ac8f-9ac8-772b-b218-9aba25ec52ea/2",1],"settled_by":"c793c4018e2f2f1b0d84bab8409"}',NULL);
INSERT INTO "counterfoil_records" VALUES('counterfoil.handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0','counterfoil.handoff','SUCCEEDED',1,1,'handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0','v1:f6e64c2886ce96cc2c6110036a61850f','{"key":["checked.to.subscriber","23bf0d244a4cb62c85fc3aa0-0"],"namespace":"default","task_queue":"promises","workflow":"counterfoil.pipeline"}
{"input":"checked","pipeline":"subscriber","publication":"checked"}','"handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0"',NULL,NULL,NULL,'pipeline',1.79819142237599635127e+09,1.79819142238809728624e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ac8f-9ac8-772b-b218-9aba25ec52ea/1","timeout":10.0,"claim":["c793c4018e2f2f1b0d84bab840a",1798191422.3759964,1798191432.3759964,"01a2ac8f-9ac8-772b-b218-9aba25ec52ea/1","01a2ac8f-9ac8-772b-b218-9aba25ec52ea/7",1],"terms":[3600.0,60.0,[5,1.0,2.0,300.0],null],"own_key":"handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0","settled_by":"c793c4018e2f2f1b0d84bab840a"}',NULL);
CREATE TABLE counterfoil_settings (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "counterfoil_settings" VALUES('log_id','06023ac6bc4344f28ac09fbbd0c13f5d');
CREATE TABLE counterfoil_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT counterfoil_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "counterfoil_version" VALUES('0003');
CREATE INDEX counterfoil_records_state ON counterfoil_records (state, id) WHERE state <> 'SUCCEEDED';
CREATE INDEX counterfoil_records_due ON counterfoil_records (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX counterfoil_decisions_id ON counterfoil_decisions (id);
CREATE INDEX counterfoil_delay_log_command ON counterfoil_delay_log (command_id);
CREATE INDEX counterfoil_delay_outbox_shard ON counterfoil_delay_outbox (shard, number);
CREATE INDEX counterfoil_delay_messages_due ON counterfoil_delay_messages (shard, route, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX counterfoil_delay_messages_state ON counterfoil_delay_messages (state, message_id) WHERE state IN ('RETRY_WAIT', 'PUBLISHING', 'UNCERTAIN', 'DEAD_LETTER');
CREATE INDEX counterfoil_awaits_open ON counterfoil_awaits (id) WHERE state = 'OPEN';
CREATE INDEX counterfoil_awaits_wake ON counterfoil_awaits (wake_at) WHERE wake_at IS NOT NULL;
COMMIT;
