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
INSERT INTO "counterfoil_attempts" VALUES('mend:busy-1',1,1,'first','FAILED_RETRYABLE','fbe5a6647af5e944dc5c78ba61c12437',1.79869930603400325769e+09,1.79869930603500890724e+09,NULL,'"RetryableFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('mend:lost-1',1,1,'first','FAILED_RETRYABLE','bfc72ad1ca5b2950d1f49191323c4dc2',1.79869930707600116735e+09,1.79869930910600423811e+09,'a lookup found no trace of the write','"TimeoutError"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('charge:busy-retried',1,1,'first','FAILED_RETRYABLE','69679f769ab14f3f9b8751d6dd7396f1',1.79869931555698513983e+09,1.79869931555899667738e+09,NULL,'"RetryableFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('charge:busy-woken',1,1,'first','FAILED_RETRYABLE','41e52c4bdb23807697f2459e6badbf6c',1.79869931587599372869e+09,1.79869931587800526619e+09,NULL,'"RetryableFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('charge:busy-many',1,1,'first','FAILED_RETRYABLE','2888fdbe79b0a00ff265a9efd281f771',1.79869931616100525856e+09,1.79869931616498827933e+09,NULL,'"RetryableFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('charge:busy-orphan',1,1,'first','FAILED_RETRYABLE','083e032bd0c70dad33393aeb9a4461e1',1.79869931328699135782e+09,1.79869931328900313372e+09,NULL,'"RetryableFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('charge:declined-2',1,1,'first','DLQ','9dfb54f18a564481db9798cae54891e1',1.79869931017198109624e+09,1.79869931017399287218e+09,NULL,'"TerminalFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('pay:first',1,1,'first','UNDONE','4333ca76291b085dece3449fb4c06f34',1.79869931993398809435e+09,1.79869932040298581123e+09,'pay.undo:first:1 reversed it',NULL,'"first 4333ca76291b085dece3449fb4c06f34"');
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
INSERT INTO "counterfoil_awaits" VALUES('approval:answered','approval','COMPLETED',1.79869931715500497816e+09,1.79869931720199728013e+09,1798699917.155,NULL,NULL,'null','null
null','true',NULL,NULL,4,NULL,'{"opener": ["default", "awaited"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": ["581f7fcd731ae491:", "operator", "on call", 1798699317.2019973], "reserve_stamp": null, "taken": true, "refused": null}');
INSERT INTO "counterfoil_awaits" VALUES('approval:late','approval','TIMED_OUT',1.79869931722698211669e+09,1.79869931824399518962e+09,1798699318.227,NULL,NULL,'null','null
null',NULL,NULL,NULL,2,NULL,'{"opener": ["default", "awaited"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": null, "reserve_stamp": null, "taken": false, "refused": null}');
INSERT INTO "counterfoil_awaits" VALUES('approval:open','approval','OPEN',1.79869931851798295968e+09,1.79869931851798295968e+09,4952299318.518,'finance',NULL,'null','null
null',NULL,NULL,NULL,1,'[["default", "still_waiting"]]','{"opener": ["default", "still_waiting"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": null, "reserve_stamp": null, "taken": false, "refused": null}');
INSERT INTO "counterfoil_awaits" VALUES('check:23bf0d244a4cb62c85fc3aa0-0','check','COMPLETED',1.79869931895801281928e+09,1.798699318993981123e+09,1798699918.958,NULL,NULL,'"piped ac8c70fd6118d5d69d554f363caf121e"','null
null','"checked"',NULL,NULL,4,NULL,'{"opener": ["default", "pipeline"], "terms": [{}, "interaction-id", "interaction-api", false], "stamp": ["2404a64cdbece4e8:", "operator", "on call", 1798699318.9939811], "reserve_stamp": null, "taken": true, "refused": null}');
INSERT INTO "counterfoil_awaits" VALUES('tool-approval:charge:d7e6c0520ce4a2aa4292e3e9d24a364a','tool-approval','COMPLETED',1.79869932724000358582e+09,1.79869932725501060488e+09,4952299327.24,NULL,NULL,'{"arguments":{"payment":{"cents":200,"order_id":"approved"}},"command":"charge"}','null
null','{"approved":true}',NULL,NULL,4,NULL,'{"opener": ["default", "tool_calls"], "terms": [{"properties": {"approved": {"type": "boolean"}}, "required": ["approved"], "type": "object"}, "interaction-id", "interaction-api", false], "stamp": ["05f26124aba6840f:", "operator", "on call", 1798699327.2550106], "reserve_stamp": null, "taken": true, "refused": null}');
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
INSERT INTO "counterfoil_decisions" VALUES('mend:lost-1',1,'not_found','lookup',1.79869930910600423811e+09,'a lookup found no trace of the write',NULL,1);
INSERT INTO "counterfoil_decisions" VALUES('charge:busy-retried',1,'retry','a signal',1.79869931563000822068e+09,'',NULL,2);
INSERT INTO "counterfoil_decisions" VALUES('charge:lost-resolved',1,'happened','a signal',1.79869931576800799362e+09,'',NULL,3);
INSERT INTO "counterfoil_decisions" VALUES('charge:busy-woken',1,'retry','on call',1.79869931594599938391e+09,'up',NULL,4);
INSERT INTO "counterfoil_decisions" VALUES('charge:busy-many',1,'retry','a signal',1.79869931708001041408e+09,'',NULL,5);
INSERT INTO "counterfoil_decisions" VALUES('charge:busy-orphan',1,'retry','on call',1.79869931858299970627e+09,'',NULL,6);
INSERT INTO "counterfoil_decisions" VALUES('charge:declined-2',1,'redo','on call',1.79869931861401939395e+09,'new card','{"cents":100,"order_id":"declined-2"}',7);
INSERT INTO "counterfoil_decisions" VALUES('charge:lost-3',1,'happened','on call',1.79869931877100920677e+09,'',NULL,8);
INSERT INTO "counterfoil_decisions" VALUES('pay:returned',1,'undo','saga_completed',1.79869931973801255222e+09,'',NULL,9);
INSERT INTO "counterfoil_decisions" VALUES('pay:returned',1,'undone','worker',1.79869931979301118851e+09,'pay.undo:returned:1',NULL,10);
INSERT INTO "counterfoil_decisions" VALUES('pay:declined-pay',1,'let_go','saga_failed',1.79869932019099736217e+09,'its saga failed',NULL,11);
INSERT INTO "counterfoil_decisions" VALUES('pay:second',1,'let_go','saga_failed',1.79869932020101547243e+09,'its saga failed',NULL,12);
INSERT INTO "counterfoil_decisions" VALUES('pay:third',1,'let_go','saga_failed',1.79869932020101547243e+09,'its saga failed',NULL,13);
INSERT INTO "counterfoil_decisions" VALUES('pay:first',1,'let_go','saga_failed',1.79869932021300506586e+09,'its saga failed',NULL,14);
INSERT INTO "counterfoil_decisions" VALUES('pay:second',1,'undone','worker',1.79869932029801750175e+09,'pay.undo:second:1',NULL,15);
INSERT INTO "counterfoil_decisions" VALUES('pay:third',1,'undone','worker',1.79869932029801750175e+09,'pay.undo:third:1',NULL,16);
INSERT INTO "counterfoil_decisions" VALUES('pay:first',1,'undone','worker',1.79869932040298581123e+09,'pay.undo:first:1',NULL,17);
INSERT INTO "counterfoil_decisions" VALUES('pay:first',1,'again','saga_failed',1.79869932048200368884e+09,'it was asked for again after it had been undone','{"cents":100,"order_id":"first"}',18);
INSERT INTO "counterfoil_decisions" VALUES('charge:lost-shipping',1,'let_go','saga_held_back',1.79869932175401449209e+09,'its saga failed',NULL,19);
INSERT INTO "counterfoil_decisions" VALUES('pay:before-shipping',1,'let_go','saga_held_back',1.79869932176000928876e+09,'its saga failed',NULL,20);
INSERT INTO "counterfoil_decisions" VALUES('pay:lost-pay',1,'let_go','saga_cancelled',1.7986993219299941063e+09,'its saga failed',NULL,21);
INSERT INTO "counterfoil_decisions" VALUES('transfer:observed',1,'observed_happened','root',1.79869932206799387928e+09,'applied, reference tr-observed, receipt r3',NULL,22);
INSERT INTO "counterfoil_decisions" VALUES('transfer:before-its-call',1,'observed_happened','root',1.79869932221898889542e+09,'applied',NULL,23);
INSERT INTO "counterfoil_decisions" VALUES('payout:b1',1,'different','workflow nightly',1.79869932839099311823e+09,'the ledger has another cents',NULL,24);
INSERT INTO "counterfoil_decisions" VALUES('charge:shadowed',1,'repeated','shadow mode',1.79869932860000419612e+09,'shadow made the write again','"shadowed b20d7676a396953a9c7b39046763f172"',25);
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
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:waiting',1,1,'SCHEDULED',1.79869931492898607258e+09,4.95229931432399845137e+09,'promises/0/d2523479f1fd438eb9b3d9d58b136d57','workflow ''delayed''',NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:cancelled',1,1,'SCHEDULED',1.79869931514298629759e+09,1.79878571499968409538e+09,'promises/0/069ba56db368437492e9852bb738a195','workflow ''delayed''',NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:due',1,1,'SCHEDULED',1.79869931525201797481e+09,1.79869931516608810425e+09,'promises/0/34e0bee684d54d1eb83e46a1c79c35f0','workflow ''delayed''',NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:due',2,1,'PUBLISHING',1.79869931526199579242e+09,1.79869931516608810425e+09,NULL,NULL,NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:due',3,1,'PUBLISHED',1.79869931527201390268e+09,1.79869931516608810425e+09,NULL,NULL,NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:cancelled',2,1,'SUPERSEDED',1.79869931539098310471e+09,1.79878571499968409538e+09,'promises/0/b1d60ecba3984c79bfb3e1dafb21b02e','workflow ''delayed''',NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:cancelled',2,2,'SCHEDULED',1.79869931539098310471e+09,1.79887211527561306952e+09,'promises/0/b1d60ecba3984c79bfb3e1dafb21b02e','workflow ''delayed''',NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:cancelled',3,2,'CANCELED',1.79869931550299215318e+09,1.79887211527561306952e+09,'promises/0/492861d2734047b4bc5b7355afb3e4c7','workflow ''delayed''',NULL);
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
INSERT INTO "counterfoil_delay_log" VALUES('promises/0',1,'promises/0/d2523479f1fd438eb9b3d9d58b136d57','promises/0/charge:waiting','90239cc8ed35512ad71b201857edde8b6247d06b1d00bfd9f0b0aa9238f76a56',1.79869931436600399019e+09,1.80129131432399797437e+09,378,NULL,'SCHEDULED',1,1);
INSERT INTO "counterfoil_delay_log" VALUES('promises/0',2,'promises/0/069ba56db368437492e9852bb738a195','promises/0/charge:cancelled','80569d21258203732a52929c4be9fbae016b817709050eb2ddd7fe37cb65faa3',1.79869931503399467466e+09,1.80129131499968409531e+09,382,NULL,'SCHEDULED',1,1);
INSERT INTO "counterfoil_delay_log" VALUES('promises/0',3,'promises/0/34e0bee684d54d1eb83e46a1c79c35f0','promises/0/charge:due','f56d5690367cbc61aa84e3d70c722e0b728864de19997d539beb63814636dda5',1.79869931519601345066e+09,1.80129131516608810429e+09,370,NULL,'SCHEDULED',1,1);
INSERT INTO "counterfoil_delay_log" VALUES('promises/0',4,'promises/0/b1d60ecba3984c79bfb3e1dafb21b02e','promises/0/charge:cancelled','8a7d7d964db85c64cdf6e273402d4be3d9e60692ed6d5fe6fec77c4bda153c04',1.79869931529301547998e+09,1.80129131527561306951e+09,296,NULL,'RESCHEDULED',2,2);
INSERT INTO "counterfoil_delay_log" VALUES('promises/0',5,'promises/0/492861d2734047b4bc5b7355afb3e4c7','promises/0/charge:cancelled','610ec391b85bf2f40c48ee1b5bf1be696b6bb1f5ed12b616a47fefbfff27dc4d',1.79869931543898129463e+09,1.80129131542552900317e+09,263,NULL,'CANCELED',3,2);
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
INSERT INTO "counterfoil_delay_messages" VALUES('promises/0/charge:waiting','promises/0','charge','default','SCHEDULED',1,1,4.95229931432399845137e+09,NULL,4.95229931432399845137e+09,1.79869931492898607258e+09,NULL,NULL,NULL,0,NULL,'{"cents":100,"order_id":"waiting"}');
INSERT INTO "counterfoil_delay_messages" VALUES('promises/0/charge:cancelled','promises/0','charge','default','CANCELED',3,2,1.79887211527561306952e+09,NULL,NULL,1.79869931550299215318e+09,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "counterfoil_delay_messages" VALUES('promises/0/charge:due','promises/0','charge','default','PUBLISHED',3,1,1.79869931516608810425e+09,NULL,NULL,1.79869931527201390268e+09,'charge:due',2,1,0,NULL,NULL);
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
INSERT INTO "counterfoil_delay_shards" VALUES('promises/0',1,5,4.95229931432399845137e+09,0.0);
CREATE TABLE counterfoil_delay_usage (
	scope TEXT NOT NULL, 
	name TEXT NOT NULL, 
	shard TEXT NOT NULL, 
	messages BIGINT NOT NULL, 
	PRIMARY KEY (scope, name, shard)
);
INSERT INTO "counterfoil_delay_usage" VALUES('tenant','default','promises/0',1);
INSERT INTO "counterfoil_delay_usage" VALUES('route','promises/charge','promises/0',1);
CREATE TABLE counterfoil_evidence (
	digest TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	command TEXT, 
	command_id TEXT, 
	provider_key TEXT, 
	reference TEXT, 
	receipt TEXT, 
	source TEXT NOT NULL, 
	output TEXT, 
	observed_at DOUBLE NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "counterfoil_evidence" VALUES('af8c9028d5afa3ff3d12fa88107d3a7f','happened',NULL,NULL,NULL,'tr-early',NULL,'bank','"paid"',1.79869932221601152417e+09);
CREATE TABLE counterfoil_findings (
	subject TEXT NOT NULL, 
	finding TEXT NOT NULL, 
	command TEXT NOT NULL, 
	detail TEXT NOT NULL, 
	found_at DOUBLE NOT NULL, 
	dismissed_at DOUBLE, 
	dismissed_by TEXT, 
	reason TEXT, 
	PRIMARY KEY (subject, finding)
);
INSERT INTO "counterfoil_findings" VALUES('payout:b1','different','payout','the ledger has another cents',1.79869932839501643186e+09,NULL,NULL,NULL);
INSERT INTO "counterfoil_findings" VALUES('payout:not-ours','extra','payout','the ledger has it, and the store has no record',1.79869932839501643186e+09,1.79869932842398428914e+09,'finance','paid by hand');
CREATE TABLE counterfoil_gates (
	id TEXT NOT NULL, 
	version BIGINT NOT NULL, 
	holds_until DOUBLE NOT NULL, 
	delete_at DOUBLE NOT NULL, 
	detail TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "counterfoil_gates" VALUES('limit:bank',29328599364582,1.79869932034400939946e+09,1.79878572711499929424e+09,'{"next_at": 1798699327.1149993, "retry_at": 0.0, "shares": {}, "cause": "rate", "holds_until": 1798699320.3440094, "settings": "100 in 1 s, 2 at once", "commands": ["payout"]}');
INSERT INTO "counterfoil_gates" VALUES('pause:book',37500906229562,1000000000000.0,1000000000000.0,'{"since": 1798699327.1339893, "by": "on call", "reason": "month end"}');
CREATE TABLE counterfoil_incidents (
	webhook TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	lease_until DOUBLE NOT NULL, 
	detail TEXT NOT NULL, 
	PRIMARY KEY (webhook)
);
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
	due_at DOUBLE, extra_detail TEXT, extra_flags TEXT, reference TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "counterfoil_records" VALUES('charge:coded','charge','SUCCEEDED',1,1,'ea4905a5c115a347da1a15bf82c748ee','v2:a061ba90e35fcb7ca11cfab1cb7326a0:56d89472a097cb6b30a8de860811b898','#["default", "coded", true, "CloKHAoIZW5jb2RpbmcSEGJpbmFyeS9lbmNyeXB0ZWQSOqdDVisyXM3h4/a/pHaH31pRrwbGsfiteIzc/CiKZuH6LKaFFh/A/60AUsnCNpJp3aCKz/RcLsHCdhI="]','#["default", "coded", true, "CmIKHAoIZW5jb2RpbmcSEGJpbmFyeS9lbmNyeXB0ZWQSQqdDVisyXM3h4/a/pHaH31pRrwbGsfiteIzUpWmGZ+rqf+HeExbA5u5aQ5yWcawzjbXUjKZSe5HEMldc5EnX5g2NLQ=="]',NULL,NULL,NULL,'coded',1.79869930563098788262e+09,1.79869930563320732114e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-492f-726c-86af-5169608be648/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d432",1798699305.630988,1798699365.630988,"01a2cad5-492f-726c-86af-5169608be648/1","01a2cad5-492f-726c-86af-5169608be648/1",1],"settled_by":"a9ef14a0c3a648932f62014d432"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:plain','charge','SUCCEEDED',1,1,'1712536fa55b4cf14805417bb6adace8','v2:bf4b77f3fc4b580995733e4d07093724:a778043eddddbd9c7363585f855636e2','{"cents":100,"order_id":"plain"}','"plain 1712536fa55b4cf14805417bb6adace8"',NULL,NULL,NULL,'plain',1.79869930587399601933e+09,1.79869930587644767756e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-4b25-7d5e-b58b-9b87153f080a/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d433",1798699305.873996,1798699365.873996,"01a2cad5-4b25-7d5e-b58b-9b87153f080a/1","01a2cad5-4b25-7d5e-b58b-9b87153f080a/1",1],"settled_by":"a9ef14a0c3a648932f62014d433"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:é%3A1','charge','SUCCEEDED',1,1,'d0105872cf50ec5cea4cbc3af4554022','v2:24e32d388d33fb05c5f7e1a1388c1b4e:5f6d75e1b12cc4251e04212328e1dece','{"cents":100,"order_id":"\u00e9:1"}','"\u00e9:1 d0105872cf50ec5cea4cbc3af4554022"',NULL,NULL,NULL,'executed',1.79869930593398356434e+09,1.79869930593626213078e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-4bad-7378-9e35-df8551dbfcf7/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d434",1798699305.9339836,1798699365.9339836,"01a2cad5-4bad-7378-9e35-df8551dbfcf7/1","01a2cad5-4bad-7378-9e35-df8551dbfcf7/1",1],"settled_by":"a9ef14a0c3a648932f62014d434"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:local','charge','SUCCEEDED',1,1,'4af75804eafe8fa78e83ad5a1dab2ceb','v2:e566b356e4348d10ec448533d4c43dde:13f2f78e46e37ada988e3af369ff4444','{"cents":100,"order_id":"local"}','"local 4af75804eafe8fa78e83ad5a1dab2ceb"',NULL,NULL,NULL,'executed',1.79869930596001434321e+09,1.79869930596131348608e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-4bad-7378-9e35-df8551dbfcf7/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d435",1798699305.9600143,1798699365.9600143,"01a2cad5-4bad-7378-9e35-df8551dbfcf7/1","01a2cad5-4bad-7378-9e35-df8551dbfcf7/2",1],"settled_by":"a9ef14a0c3a648932f62014d435"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('mend:busy-1','mend','SUCCEEDED',2,1,'fbe5a6647af5e944dc5c78ba61c12437','v2:d0a323267bb8e2907a680b61fd075106:2a4c29a2fe3c6c179c1bd7875a97bdc4','{"cents":100,"order_id":"busy-1"}','"busy-1 fbe5a6647af5e944dc5c78ba61c12437"',NULL,NULL,NULL,'recovered',1.79869930603400325769e+09,1.79869930706419467927e+09,4,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-4c0c-74e9-be80-dc899ec16b52/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d438",1798699307.0599885,1798699367.0599885,"01a2cad5-4c0c-74e9-be80-dc899ec16b52/1","01a2cad5-4c0c-74e9-be80-dc899ec16b52/2",1],"terms":[null,0.0,[5,0.1,2.0,300.0],null],"cause":"backoff","chain":2,"tries":1,"settled_by":"a9ef14a0c3a648932f62014d438"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('mend:lost-1','mend','SUCCEEDED',2,1,'bfc72ad1ca5b2950d1f49191323c4dc2','v2:9caf81d42500e2dabb2f830a5d39205b:525c824aed90fb99b3ad65dbdfa924ca','{"cents":100,"order_id":"lost-1"}','"lost-1 bfc72ad1ca5b2950d1f49191323c4dc2"',NULL,NULL,NULL,'recovered',1.79869930707600116735e+09,1.79869931010891437534e+09,9,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-4c0c-74e9-be80-dc899ec16b52/1","timeout":1.0,"claim":["a9ef14a0c3a648932f62014d43c",1798699310.1070046,1798699311.1070046,"01a2cad5-4c0c-74e9-be80-dc899ec16b52/1","01a2cad5-4c0c-74e9-be80-dc899ec16b52/6",1],"terms":[null,0.0,[5,0.1,2.0,300.0],null],"cause":"backoff","chain":2,"tries":1,"settled_by":"a9ef14a0c3a648932f62014d43c"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:declined-1','charge','DLQ',1,1,'af9f78ff2637dfe2e9b534a402550b4d','v2:23bd31d9cf9cb317097c72282aa89ecd:70adc013935880013dffaa61ad08f203','{"cents":100,"order_id":"declined-1"}',NULL,'"TerminalFailure"
"the provider said so"',NULL,NULL,'given_up',1.79869931014900803559e+09,1.79869931015101957322e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-5c28-762b-82be-fc55a490c08c/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d43d",1798699310.149008,1798699370.149008,"01a2cad5-5c28-762b-82be-fc55a490c08c/1","01a2cad5-5c28-762b-82be-fc55a490c08c/1",1]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:declined-2','charge','SUCCEEDED',2,2,'291f9ff50d5ff0e6124450c66137c299','v2:7d9bb4f2c298c3f868b5ad84c3a67c62:4867581930c02e701ae62c15950dd28c','{"cents":200,"order_id":"declined-2"}','"declined-2 291f9ff50d5ff0e6124450c66137c299"',NULL,NULL,NULL,'given_up',1.79869931017198109624e+09,1.79869931869524931908e+09,6,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-5c28-762b-82be-fc55a490c08c/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d83b",1798699318.6900198,1798699378.6900198,"counterfoil:charge:declined-2:2:1798699310172/1","01a2cad5-7d5c-76de-858a-a4c64ce53202/1",1],"cause":"redo","chain":2,"redone":2,"earlier":["v2:3336da33def32de782a954ca149c671a:85068026be92ab8e0de7e86a30551fbc"],"settled_by":"a9ef14a0c3a648932f62014d83b"}',NULL,'{"key_since":2,"unwritten_through":1}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:lost-2','charge','AMBIGUOUS',1,1,'5552d3e16b984456d204004621c2f9d0','v2:35f35754046d9671f0d1b439ba372284:23e2bfc0f68f3d16720bcf9abb9cd163','{"cents":100,"order_id":"lost-2"}',NULL,'"TimeoutError"
"the provider said so"',NULL,NULL,'given_up',1.79869931019499444961e+09,1.79869931019700622556e+09,2,'[["default","given_up","01a2cad5-5c28-762b-82be-fc55a490c08c/1","1:AMBIGUOUS"]]','{"namespace":"default","task_queue":"promises","step":"01a2cad5-5c28-762b-82be-fc55a490c08c/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d43f",1798699310.1949944,1798699370.1949944,"01a2cad5-5c28-762b-82be-fc55a490c08c/1","01a2cad5-5c28-762b-82be-fc55a490c08c/3",1],"unknown":[1798699310.1949944,1798699370.1949944,1798699310.1970062,null,0,false]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:lost-3','charge','SUCCEEDED',1,1,'ed488a1aadedd83fa8c483c5241b7378','v2:81505d17244bd131b2f27b0b239b4ec4:6bb117a9c96d86da585a1bc9c7f1bf58','{"cents":100,"order_id":"lost-3"}','"x"',NULL,NULL,NULL,'given_up',1.79869931122701454161e+09,1.79869931877100920677e+09,4,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-5c28-762b-82be-fc55a490c08c/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d440",1798699311.2270145,1798699371.2270145,"01a2cad5-5c28-762b-82be-fc55a490c08c/1","01a2cad5-5c28-762b-82be-fc55a490c08c/4",1]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:sign-1','charge','USER_ACTION_REQUIRED',1,1,'2615518af5f092dc7bdc7c069e535d22','v2:0e9fbb86b2f20434447af6f43770333a:fc7beea9dd07880a8c5c58ed5360b0c8','{"cents":100,"order_id":"sign-1"}',NULL,'"UserActionRequired"
"the provider said so"',NULL,NULL,'given_up',1.79869931225698280333e+09,1.79869931225798869132e+09,2,'[["default","given_up","01a2cad5-5c28-762b-82be-fc55a490c08c/1","1:USER_ACTION_REQUIRED"]]','{"namespace":"default","task_queue":"promises","step":"01a2cad5-5c28-762b-82be-fc55a490c08c/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d441",1798699312.2569828,1798699372.2569828,"01a2cad5-5c28-762b-82be-fc55a490c08c/1","01a2cad5-5c28-762b-82be-fc55a490c08c/5",1]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-orphan','charge','SUCCEEDED',2,1,'083e032bd0c70dad33393aeb9a4461e1','v2:8f3d331af27c6d3c886222320c833952:3a4d033a7ae70996ed51d240c0f9c48e','{"cents":100,"order_id":"busy-orphan"}','"busy-orphan 083e032bd0c70dad33393aeb9a4461e1"',NULL,NULL,NULL,'given_up',1.79869931328699135782e+09,1.7986993186696724891e+09,7,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-5c28-762b-82be-fc55a490c08c/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d83a",1798699318.6419816,1798699378.6419816,"counterfoil:charge:busy-orphan:2:1798699313287/1","01a2cad5-7d43-7500-bcd3-432f2c66f164/1",1],"cause":"retry","chain":2,"settled_by":"a9ef14a0c3a648932f62014d83a"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:due','charge','SUCCEEDED',1,1,'6bbb5b232d7c3f659f9eb8680cd6df2c','v2:8e79896660308e4043937c7964447c77:8a00f74849ae932cba08b62a804d1f9b','{"cents":100,"order_id":"due"}','"due 6bbb5b232d7c3f659f9eb8680cd6df2c"',NULL,NULL,NULL,NULL,1.79869931526199579242e+09,1.79869931526557731626e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"promises/0/charge:due","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d443",1798699315.2619958,1798699375.2619958,"promises/0/charge:due","",1],"settled_by":"a9ef14a0c3a648932f62014d443","managed_by":"promises/0/charge:due"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-retried','charge','SUCCEEDED',2,1,'69679f769ab14f3f9b8751d6dd7396f1','v2:78f2f2923f13274484276421fab2bd5d:89bbfe2435086ce6ccbe13b9dc90607d','{"cents":100,"order_id":"busy-retried"}','"busy-retried 69679f769ab14f3f9b8751d6dd7396f1"',NULL,NULL,NULL,'retried',1.79869931555698513983e+09,1.79869931566583704952e+09,6,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-7145-7cf4-a155-4b02ef1b9c9d/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d445",1798699315.6640053,1798699375.6640053,"01a2cad5-7145-7cf4-a155-4b02ef1b9c9d/1","01a2cad5-7145-7cf4-a155-4b02ef1b9c9d/3",1],"cause":"retry","chain":2,"settled_by":"a9ef14a0c3a648932f62014d445"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:lost-resolved','charge','SUCCEEDED',1,1,'af93081a3e705987538a0c116bb5512d','v2:2ba37ea69521877f4db74f27e2f3d475:c07c95facc68998fcf60598d183fa2f4','{"cents":100,"order_id":"lost-resolved"}','"by hand"',NULL,NULL,NULL,'resolved',1.79869931570898580544e+09,1.79869931576800799362e+09,4,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-71e8-76a7-909f-841608d7e301/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d446",1798699315.7089858,1798699375.7089858,"01a2cad5-71e8-76a7-909f-841608d7e301/1","01a2cad5-71e8-76a7-909f-841608d7e301/1",1]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-woken','charge','SUCCEEDED',2,1,'41e52c4bdb23807697f2459e6badbf6c','v2:4e3d19a079fbd689551085f6b7c016f2:87f1f3330880b4ac1536272d7368dcb0','{"cents":100,"order_id":"busy-woken"}','"busy-woken 41e52c4bdb23807697f2459e6badbf6c"',NULL,NULL,NULL,'woken',1.79869931587599372869e+09,1.79869931600489783287e+09,6,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-7280-729e-9399-0d4d5d34021a/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d44a",1798699316.0030098,1798699376.0030098,"01a2cad5-7280-729e-9399-0d4d5d34021a/1","01a2cad5-7280-729e-9399-0d4d5d34021a/2",1],"cause":"retry","chain":2,"settled_by":"a9ef14a0c3a648932f62014d44a"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:m0','charge','SUCCEEDED',1,1,'632f087dd92f95129af19981b6992418','v2:14d46f227e5bdbc8509278ead6a3ce52:d2d691fdbfbdfc9bd02ea0257342fdd8','{"cents":100,"order_id":"m0"}','"m0 632f087dd92f95129af19981b6992418"',NULL,NULL,NULL,'many',1.79869931616100525856e+09,1.79869931616410613055e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-7361-7e0f-99d1-3a4f2a969c2c/1/1000","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d44b",1798699316.1610053,1798699376.1610053,"01a2cad5-7361-7e0f-99d1-3a4f2a969c2c/1/1000","01a2cad5-7361-7e0f-99d1-3a4f2a969c2c/2",1],"settled_by":"a9ef14a0c3a648932f62014d44b"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-many','charge','SUCCEEDED',2,1,'2888fdbe79b0a00ff265a9efd281f771','v2:9b92f9f45583cced7ba63d2acb14a910:95386eb0b37e3a41c3f5b87c37c08747','{"cents":100,"order_id":"busy-many"}','"busy-many 2888fdbe79b0a00ff265a9efd281f771"',NULL,NULL,NULL,'many',1.79869931616100525856e+09,1.79869931710910129548e+09,6,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-7361-7e0f-99d1-3a4f2a969c2c/1/0","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d835",1798699317.107007,1798699377.107007,"01a2cad5-7361-7e0f-99d1-3a4f2a969c2c/1/0","01a2cad5-7361-7e0f-99d1-3a4f2a969c2c/4",1],"cause":"retry","chain":2,"settled_by":"a9ef14a0c3a648932f62014d835"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:m1','charge','SUCCEEDED',1,1,'1c98a60e9e9a7503d20fad4bff606dbe','v2:37369340dac20ae5c61ac1fa7895c084:e7e53cb817713b9ea6eaccd63ed3e38e','{"cents":100,"order_id":"m1"}','"m1 1c98a60e9e9a7503d20fad4bff606dbe"',NULL,NULL,NULL,'many',1.79869931616410613055e+09,1.79869931616681456559e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-7361-7e0f-99d1-3a4f2a969c2c/1/1001","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d44c",1798699316.1641061,1798699376.1641061,"01a2cad5-7361-7e0f-99d1-3a4f2a969c2c/1/1001","01a2cad5-7361-7e0f-99d1-3a4f2a969c2c/2",1],"settled_by":"a9ef14a0c3a648932f62014d44c"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:m2','charge','SUCCEEDED',1,1,'4a2214d4bb845f0af2ad48519f0829a0','v2:80e2baa00e9173ef1689374a93704e1e:170d0b1912f02087f2d1b6948148d200','{"cents":100,"order_id":"m2"}','"m2 4a2214d4bb845f0af2ad48519f0829a0"',NULL,NULL,NULL,'many',1.79869931617198896408e+09,1.798699316174839735e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-7361-7e0f-99d1-3a4f2a969c2c/1/3","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d450",1798699316.171989,1798699376.171989,"01a2cad5-7361-7e0f-99d1-3a4f2a969c2c/1/3","01a2cad5-7361-7e0f-99d1-3a4f2a969c2c/1",1],"settled_by":"a9ef14a0c3a648932f62014d450"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:request','charge','SUCCEEDED',1,1,'1b44ad30dc30368cbe9a44b805560e4d','v2:6b0569ce4cb51f9a33c882d93cdc03e8:2ae353984145527c0c6512a2aeaedd46','{"cents":100,"order_id":"request"}','"request 1b44ad30dc30368cbe9a44b805560e4d"',NULL,NULL,NULL,'awaited',1.79869931717399501804e+09,1.79869931717818355557e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-778c-73d3-b1e6-e1eed5780147/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d836",1798699317.173995,1798699377.173995,"01a2cad5-778c-73d3-b1e6-e1eed5780147/1","01a2cad5-778c-73d3-b1e6-e1eed5780147/2",1],"settled_by":"a9ef14a0c3a648932f62014d836"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('counterfoil.handoff:Next:A','counterfoil.handoff','SUCCEEDED',1,1,'handoff:Next:A','v2:8b941e3cb9db1530562ffd7bf63713b7','{"key":["Next","A"],"namespace":"default","task_queue":"promises","workflow":"Next"}
"A"','"handoff:Next:A"',NULL,NULL,NULL,'awaited',1.79869931832100152973e+09,1.79869931832776856423e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-778c-73d3-b1e6-e1eed5780147/1","timeout":10.0,"claim":["a9ef14a0c3a648932f62014d837",1798699318.3210015,1798699328.3210015,"01a2cad5-778c-73d3-b1e6-e1eed5780147/1","01a2cad5-778c-73d3-b1e6-e1eed5780147/7",1],"terms":[3600.0,60.0,[5,1.0,2.0,300.0],null],"own_key":"handoff:Next:A","settled_by":"a9ef14a0c3a648932f62014d837"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-cancelled','charge','FAILED_RETRYABLE',1,1,'6e4421719e8deb76b39ad7c278082e06','v2:15b0ccb9bdd943b58efc62aa3bb96580:20f4697d914630ac28bc1d2e2869b4db','{"cents":100,"order_id":"busy-cancelled"}',NULL,'"RetryableFailure"
"the provider said so"',NULL,NULL,'cancelled',1.79869931841800355905e+09,1.79869931842098093035e+09,2,'[["default","cancelled","01a2cad5-7c57-7bf6-8568-c01e93ee68de/1","1:FAILED_RETRYABLE"]]','{"namespace":"default","task_queue":"promises","step":"01a2cad5-7c57-7bf6-8568-c01e93ee68de/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d838",1798699318.4180036,1798699378.4180036,"01a2cad5-7c57-7bf6-8568-c01e93ee68de/1","01a2cad5-7c57-7bf6-8568-c01e93ee68de/1",1]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-parked','charge','FAILED_RETRYABLE',1,1,'72ec574887fd28dfdab5b80d78eaa798','v2:36eb7245038f3b657a173e341ab4aaed:c14367492f5dbb5460fb02a39607966d','{"cents":100,"order_id":"busy-parked"}',NULL,'"RetryableFailure"
"the provider said so"',NULL,NULL,'still_waiting',1.79869931853801918032e+09,1.7986993185399904251e+09,2,'[["default","still_waiting","01a2cad5-7cce-76a5-8b1b-14b500b113a1/1","1:FAILED_RETRYABLE"]]','{"namespace":"default","task_queue":"promises","step":"01a2cad5-7cce-76a5-8b1b-14b500b113a1/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d839",1798699318.5380192,1798699378.5380192,"01a2cad5-7cce-76a5-8b1b-14b500b113a1/1","01a2cad5-7cce-76a5-8b1b-14b500b113a1/2",1]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:piped','charge','SUCCEEDED',1,1,'ac8c70fd6118d5d69d554f363caf121e','v2:6c9c38cf9f922d4304b296ca2481d091','#["default", "pipeline", false, "CkYKFgoRY291bnRlcmZvaWwtdHlwZWQSATEKFgoIZW5jb2RpbmcSCmpzb24vcGxhaW4SFHsib3JkZXJfaWQiOiJwaXBlZCJ9"]','#["default", "pipeline", false, "CloKFgoRY291bnRlcmZvaWwtdHlwZWQSATEKFgoIZW5jb2RpbmcSCmpzb24vcGxhaW4SKCJwaXBlZCBhYzhjNzBmZDYxMThkNWQ2OWQ1NTRmMzYzY2FmMTIxZSI="]',NULL,NULL,NULL,'pipeline',1.79869931889798498154e+09,1.79869931890070366854e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-7e0d-7b4f-b16d-691dba4732c8/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d83c",1798699318.897985,1798699378.897985,"01a2cad5-7e0d-7b4f-b16d-691dba4732c8/1","01a2cad5-7e0d-7b4f-b16d-691dba4732c8/2",1],"settled_by":"a9ef14a0c3a648932f62014d83c"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('counterfoil.handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0','counterfoil.handoff','SUCCEEDED',1,1,'handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0','v2:f6e64c2886ce96cc2c6110036a61850f','{"key":["checked.to.subscriber","23bf0d244a4cb62c85fc3aa0-0"],"namespace":"default","task_queue":"promises","workflow":"counterfoil.pipeline"}
{"input":"checked","pipeline":"subscriber","publication":"checked"}','"handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0"',NULL,NULL,NULL,'pipeline',1.79869931902101778987e+09,1.79869931903175377845e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-7e0d-7b4f-b16d-691dba4732c8/1","timeout":10.0,"claim":["a9ef14a0c3a648932f62014d83d",1798699319.0210178,1798699329.0210178,"01a2cad5-7e0d-7b4f-b16d-691dba4732c8/1","01a2cad5-7e0d-7b4f-b16d-691dba4732c8/7",1],"terms":[3600.0,60.0,[5,1.0,2.0,300.0],null],"own_key":"handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0","settled_by":"a9ef14a0c3a648932f62014d83d"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:b0','payout','SUCCEEDED',1,1,'e2a845d29f57cc75d47e3dfefd70839e','v2:01b3234a107e2c378994a77d6bfdfe2d:97f0ccf4bb3b5a2bd242a8f81f37ef4b','{"cents":100,"order_id":"b0"}','"b0"',NULL,NULL,NULL,'batched',1.79869931933998608583e+09,1.79869931934176111214e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1/0","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d83e",1798699319.339986,1798699379.339986,"01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1/0","01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1",1],"settled_by":"a9ef14a0c3a648932f62014d83e"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:b1','payout','SUCCEEDED',1,1,'fa16cb437a5d5a6815bbb49a3b9ec372','v2:5947eb1d0e02558e85fd921e72daddba:aeb97d8ac01ff16ebdf790be5a0221e2','{"cents":100,"order_id":"b1"}','"b1"',NULL,NULL,NULL,'batched',1.79869931933998608583e+09,1.79869931934176111214e+09,3,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d83f",1798699319.339986,1798699379.339986,"01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1/1","01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1",1],"settled_by":"a9ef14a0c3a648932f62014d83f"}',NULL,NULL,'different',NULL);
INSERT INTO "counterfoil_records" VALUES('payout:b2','payout','SUCCEEDED',1,1,'abc1d8346a4f6188cf4d54ac91a428f4','v2:a17403e63b816f6046846a4a2916338a:33adc2800d63149c016afe38d91e617f','{"cents":100,"order_id":"b2"}','"b2"',NULL,NULL,NULL,'batched',1.79869931933998608583e+09,1.79869931934176111214e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1/2","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d840",1798699319.339986,1798699379.339986,"01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1/2","01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1",1],"settled_by":"a9ef14a0c3a648932f62014d840"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:b3','payout','SUCCEEDED',1,1,'115ce39959f5ab0ad5c5a1f0ee87dc0d','v2:3e91a43db8a7dddf7376d0948c3cbdfb:b9aca4582bd2bef9c66505ecf8fc6614','{"cents":100,"order_id":"b3"}','"b3"',NULL,NULL,NULL,'batched',1.79869931933998608583e+09,1.79869931934176111214e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1/3","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d841",1798699319.339986,1798699379.339986,"01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1/3","01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1",1],"settled_by":"a9ef14a0c3a648932f62014d841"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:b4','payout','SUCCEEDED',1,1,'4716f1796c483ae78e6591cd71976c83','v2:19cdea6f5bc00b8de26db1fa48edc412:270405c4c39e5ab6db5d46c4d7710e86','{"cents":100,"order_id":"b4"}','"b4"',NULL,NULL,NULL,'batched',1.79869931935000419613e+09,1.79869931935178279875e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1/4","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d842",1798699319.3500042,1798699379.3500042,"01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1/4","01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1",1],"settled_by":"a9ef14a0c3a648932f62014d842"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('book:booked','book','SUCCEEDED',1,1,'d2fd96130fa9912283808a4b9f6258e6','v2:14f0d725e78b6911ae3ae5db5aa8df33:7701cc9b82ed4ed2955027969f2ea0b7','{"cents":100,"order_id":"booked"}','1',NULL,NULL,NULL,'batched',1.79869931943300509448e+09,1.79869931945300102235e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1","timeout":60.0,"claim":["tx-a9ef14a0c3a648932f62014d843",1798699319.433005,1798699379.433005,"01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/1","01a2cad5-7fc4-7e2c-8d03-0648e347d8c6/2",1],"settled_by":"tx-a9ef14a0c3a648932f62014d843"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:kept','pay','SUCCEEDED',1,1,'cd585226a492c8cce445caf29dff1d77','v2:a9c3add0a8d89e634d8068fcd4b14147:310ec42eec6ba22372337898b3cf3a2d','{"cents":100,"order_id":"kept"}','"kept cd585226a492c8cce445caf29dff1d77"',NULL,NULL,NULL,'saga_completed',1.79869931958299422271e+09,1.79869931959046411512e+09,3,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-80e5-7a9f-b8db-a21c4cea2976/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d844",1798699319.5829942,1798699379.5829942,"01a2cad5-80e5-7a9f-b8db-a21c4cea2976/1","01a2cad5-80e5-7a9f-b8db-a21c4cea2976/1",1],"settled_by":"a9ef14a0c3a648932f62014d844"}',NULL,'{"undo":{"command":"pay.undo","holders":["01a2cad5-80e5-7a9f-b8db-a21c4cea2976/1"],"kept":true}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:returned','pay','UNDONE',1,1,'0fed62a7c6b93770efd470057564b5d0','v2:33b278c26ea9429e4dd7c9ee2201e8a4:1c3f2737af8470f7203f7ce4a9f41279','{"cents":100,"order_id":"returned"}','"returned 0fed62a7c6b93770efd470057564b5d0"',NULL,'pay.undo:returned:1 reversed it',NULL,'saga_completed',1.79869931963799285887e+09,1.79869931979301118851e+09,6,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-80e5-7a9f-b8db-a21c4cea2976/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d845",1798699319.6379929,1798699379.6379929,"01a2cad5-80e5-7a9f-b8db-a21c4cea2976/1","01a2cad5-80e5-7a9f-b8db-a21c4cea2976/2",1],"settled_by":"a9ef14a0c3a648932f62014d845"}',NULL,'{"undo":{"command":"pay.undo","released":["01a2cad5-80e5-7a9f-b8db-a21c4cea2976/1","01a2cad5-80e5-7a9f-b8db-a21c4cea2976/1/undo"],"unwanted_at":1798699319.7380126,"begun":true,"reversed":true}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay.undo:returned:1','pay.undo','SUCCEEDED',1,1,'4a02193e278629e21573b3ca8ebd7cd6','v2:4f53cda18c2baa0c0354bb5f9a3ecbe5','{"cents":100,"order_id":"returned"}
"returned 0fed62a7c6b93770efd470057564b5d0"','"returned 0fed62a7c6b93770efd470057564b5d0 refunded"',NULL,NULL,NULL,'saga_completed',1.79869931978999376292e+09,1.79869931979119348523e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d846",1798699319.7899938,1798699379.7899938,"counterfoil.undo","",1],"settled_by":"a9ef14a0c3a648932f62014d846","managed_by":"pay:returned"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:first','pay','SUCCEEDED',2,2,'3bc5117d5002eb73b36ac8da3730905d','v2:3d10121665b1b8dac32f46ee911dde13:15eba87b9804083555909bcbf9817e34','{"cents":100,"order_id":"first"}','"first 3bc5117d5002eb73b36ac8da3730905d"',NULL,NULL,NULL,'saga_failed',1.79869931993398809435e+09,1.79869932048470377921e+09,7,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-8227-779d-81a7-035d694e48cb/2","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d84e",1798699320.4820037,1798699380.4820037,"01a2cad5-8227-779d-81a7-035d694e48cb/2","01a2cad5-8227-779d-81a7-035d694e48cb/9",1],"cause":"redo","chain":2,"redone":2,"settled_by":"a9ef14a0c3a648932f62014d84e"}',NULL,'{"key_since":2,"undo":{"command":"pay.undo","holders":["01a2cad5-8227-779d-81a7-035d694e48cb/2"],"kept":true,"former":["01a2cad5-8227-779d-81a7-035d694e48cb/1"]}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:second','pay','UNDONE',1,1,'bdd442e792162ade7a9d25533e21510e','v2:d7a212dd94e81d7aa13794e24bc5ea95:3b968b88398dd890e710f89cbb141fc6','{"cents":100,"order_id":"second"}','"second bdd442e792162ade7a9d25533e21510e"',NULL,'pay.undo:second:1 reversed it',NULL,'saga_failed',1.79869932003601932526e+09,1.79869932029801750175e+09,5,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-8227-779d-81a7-035d694e48cb/1/0","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d848",1798699320.0360193,1798699380.0360193,"01a2cad5-8227-779d-81a7-035d694e48cb/1/0","01a2cad5-8227-779d-81a7-035d694e48cb/2",1],"settled_by":"a9ef14a0c3a648932f62014d848"}',NULL,'{"undo":{"command":"pay.undo","released":["01a2cad5-8227-779d-81a7-035d694e48cb/1/0"],"unwanted_at":1798699320.2010155,"begun":true,"reversed":true}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:third','pay','UNDONE',1,1,'5364c883bad6427ad51790c3fbe77cea','v2:347e14a03eea258e76d4551a62fb6b05:cc3d65718f8c89512ec3a674b157834f','{"cents":100,"order_id":"third"}','"third 5364c883bad6427ad51790c3fbe77cea"',NULL,'pay.undo:third:1 reversed it',NULL,'saga_failed',1.79869932003601932526e+09,1.79869932029801750175e+09,5,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-8227-779d-81a7-035d694e48cb/1/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d849",1798699320.0360193,1798699380.0360193,"01a2cad5-8227-779d-81a7-035d694e48cb/1/1","01a2cad5-8227-779d-81a7-035d694e48cb/2",1],"settled_by":"a9ef14a0c3a648932f62014d849"}',NULL,'{"undo":{"command":"pay.undo","released":["01a2cad5-8227-779d-81a7-035d694e48cb/1/1"],"unwanted_at":1798699320.2010155,"begun":true,"reversed":true}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:declined-pay','pay','UNDONE',1,1,'e37177fc3509830218cc169e2e066a65','v2:8038af04b7142abf5872b52238c6c59a:93e659b30239da2868e0b1fb2f5623ba','{"cents":100,"order_id":"declined-pay"}',NULL,'"TerminalFailure"
"the provider said so"',NULL,NULL,'saga_failed',1.79869932013398694994e+09,1.79869932019099736217e+09,3,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-8227-779d-81a7-035d694e48cb/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d84a",1798699320.133987,1798699380.133987,"01a2cad5-8227-779d-81a7-035d694e48cb/1","01a2cad5-8227-779d-81a7-035d694e48cb/3",1]}',NULL,'{"undo":{"command":"pay.undo","released":["01a2cad5-8227-779d-81a7-035d694e48cb/1"],"unwanted_at":1798699320.1909974}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay.undo:second:1','pay.undo','SUCCEEDED',1,1,'d0d08c8b7ccc7388e3e0f24df18e3f8a','v2:4f53cda18c2baa0c0354bb5f9a3ecbe5','{"cents":100,"order_id":"second"}
"second bdd442e792162ade7a9d25533e21510e"','"second bdd442e792162ade7a9d25533e21510e refunded"',NULL,NULL,NULL,'saga_failed',1.7986993202939941883e+09,1.79869932029586386676e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d84b",1798699320.2939942,1798699380.2939942,"counterfoil.undo","",1],"settled_by":"a9ef14a0c3a648932f62014d84b","managed_by":"pay:second"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay.undo:third:1','pay.undo','SUCCEEDED',1,1,'0b0cfc1ea27f493268eb4e91fd08b053','v2:4f53cda18c2baa0c0354bb5f9a3ecbe5','{"cents":100,"order_id":"third"}
"third 5364c883bad6427ad51790c3fbe77cea"','"third 5364c883bad6427ad51790c3fbe77cea refunded"',NULL,NULL,NULL,'saga_failed',1.7986993202939941883e+09,1.79869932029586386676e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d84c",1798699320.2939942,1798699380.2939942,"counterfoil.undo","",1],"settled_by":"a9ef14a0c3a648932f62014d84c","managed_by":"pay:third"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay.undo:first:1','pay.undo','SUCCEEDED',1,1,'14c56666da551eb6b8126e8beb443cb6','v2:4f53cda18c2baa0c0354bb5f9a3ecbe5','{"cents":100,"order_id":"first"}
"first 4333ca76291b085dece3449fb4c06f34"','"first 4333ca76291b085dece3449fb4c06f34 refunded"',NULL,NULL,NULL,'saga_failed',1.79869932039401388169e+09,1.79869932040166568753e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d84d",1798699320.394014,1798699380.394014,"counterfoil.undo","",1],"settled_by":"a9ef14a0c3a648932f62014d84d","managed_by":"pay:first"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:before-shipping','pay','SUCCEEDED',1,1,'4d9bdb9717068dc7bfa16a47b700cc5c','v2:ae819031c748fede92b5e15762e870a8:8d2330c59ffc02ceb9844b00c337df8c','{"cents":100,"order_id":"before-shipping"}','"before-shipping 4d9bdb9717068dc7bfa16a47b700cc5c"',NULL,NULL,NULL,'saga_held_back',1.79869932063798761362e+09,1.79869932064209508892e+09,13,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-84e1-7004-8e2a-26beae73d7c5/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d84f",1798699320.6379876,1798699380.6379876,"01a2cad5-84e1-7004-8e2a-26beae73d7c5/1","01a2cad5-84e1-7004-8e2a-26beae73d7c5/1",1],"settled_by":"a9ef14a0c3a648932f62014d84f"}',1.79869932817901015276e+09,'{"undo":{"command":"pay.undo","released":["01a2cad5-84e1-7004-8e2a-26beae73d7c5/1"],"blockers":[["charge:lost-shipping","01a2cad5-84e1-7004-8e2a-26beae73d7c5/1"]],"unwanted_at":1798699321.7600093,"look_at":1798699328.1790102,"waits_for":"Its undo waits until it is known whether charge:lost-shipping was made, which has no undo. Run: counterfoil show charge:lost-shipping"}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:lost-shipping','charge','AMBIGUOUS',1,1,'f6d801993fa630718790d31acfeafa49','v2:cf989770068a8f94064c5d948cd96c9a:254bcb079089e50940ac3c5cfa01d9e4','{"cents":100,"order_id":"lost-shipping"}',NULL,'"TimeoutError"
"the provider said so"',NULL,NULL,'saga_held_back',1.79869932073498964308e+09,1.79869932073700141902e+09,3,'[["default","saga_held_back","01a2cad5-84e1-7004-8e2a-26beae73d7c5/1","1:AMBIGUOUS"]]','{"namespace":"default","task_queue":"promises","step":"01a2cad5-84e1-7004-8e2a-26beae73d7c5/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d850",1798699320.7349896,1798699380.7349896,"01a2cad5-84e1-7004-8e2a-26beae73d7c5/1","01a2cad5-84e1-7004-8e2a-26beae73d7c5/2",1],"unknown":[1798699320.7349896,1798699380.7349896,1798699320.7370014,null,0,false]}',NULL,'{"undo":{"released":["01a2cad5-84e1-7004-8e2a-26beae73d7c5/1"],"unwanted_at":1798699321.7540145,"look_at":1798699321.7540145}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:lost-pay','pay','AMBIGUOUS',1,1,'e3967f5ac8d209ee02ab7a89906ae251','v2:04d359a3c03490491d01c09f4a743ff0:131adcbbc1a4ad886d861cda8246c2fa','{"cents":100,"order_id":"lost-pay"}',NULL,'"TimeoutError"
"the provider said so"',NULL,NULL,'saga_cancelled',1.7986993218339979648e+09,1.7986993218399927616e+09,3,'[["default","saga_cancelled","01a2cad5-89c6-7ed8-8930-139716178613/1","1:AMBIGUOUS"]]','{"namespace":"default","task_queue":"promises","step":"01a2cad5-89c6-7ed8-8930-139716178613/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d851",1798699321.833998,1798699381.833998,"01a2cad5-89c6-7ed8-8930-139716178613/1","01a2cad5-89c6-7ed8-8930-139716178613/1",1],"unknown":[1798699321.833998,1798699381.833998,1798699321.8399928,null,0,false]}',NULL,'{"undo":{"command":"pay.undo","released":["01a2cad5-89c6-7ed8-8930-139716178613/1"],"unwanted_at":1798699321.929994,"look_at":1798699321.929994}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('transfer:observed','transfer','SUCCEEDED',1,1,'f572305b8afa4f841d544dc60c7a60ca','v2:cb3e9ba3e1aaa91b452b7bbada59f860:1657728463aa60eb66493fe772b1b810','{"cents":100,"order_id":"observed"}','"paid"',NULL,NULL,NULL,'accepted',1.79869932200901222222e+09,1.79869932206799387928e+09,4,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-8a66-73a1-9c22-105cad94a22f/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d852",1798699322.0090122,1798699382.0090122,"01a2cad5-8a66-73a1-9c22-105cad94a22f/1","01a2cad5-8a66-73a1-9c22-105cad94a22f/1",1],"settled_by":"evidence","may_finish_later":true}',NULL,'{"accepted_until":4952299322.010983,"observed":[["happened",1,null,"tr-observed","r3",true]]}',NULL,'tr-observed');
INSERT INTO "counterfoil_records" VALUES('transfer:open','transfer','ACCEPTED',1,1,'3e161c71b002c5d2243d4d12979f9361','v2:e4c03818af21f8da778bc8d1f0b7f642:4115bcbde99f8c30fe6060c909f8746a','{"cents":100,"order_id":"open"}',NULL,NULL,'the provider has accepted it, and has not finished it',NULL,'still_accepted',1.79869932215698957438e+09,1.79869932215900135037e+09,5,'[["default","still_accepted","01a2cad5-8b02-7bfc-b308-4a8065588661/1","1:ACCEPTED"]]','{"namespace":"default","task_queue":"promises","step":"01a2cad5-8b02-7bfc-b308-4a8065588661/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d854",1798699322.1569896,1798699382.1569896,"01a2cad5-8b02-7bfc-b308-4a8065588661/1","01a2cad5-8b02-7bfc-b308-4a8065588661/1",1],"unknown":[1798699322.1569896,1798699382.1569896,0.0,null,1,false],"rest_until":1798699329.1449893,"may_finish_later":true}',4.95229932215900135045e+09,'{"accepted_until":4952299322.159001}',NULL,'tr-open');
INSERT INTO "counterfoil_records" VALUES('transfer:before-its-call','transfer','SUCCEEDED',1,1,'c2e6c27956e9643343f27e2ec71a9683','',NULL,'"paid"',NULL,'the provider reported it before any caller asked for it',NULL,NULL,1.79869932221898889542e+09,1.79869932221898889542e+09,1,NULL,'{"settled_by":"evidence"}',NULL,'{"unclaimed":true,"observed":[["happened",1,null,null,null,true]]}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:paused','payout','SUCCEEDED',1,1,'f4a65272d3a23b947b656a70b1014e81','v2:fc2c7f2513831748581776def38c320d:1f8a88210ba18092e94e7d5482b43370','{"cents":100,"order_id":"paused"}','"paused f4a65272d3a23b947b656a70b1014e81"',NULL,NULL,NULL,'paused',1.79869932632099843025e+09,1.79869932632247591015e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-9731-7500-9a6d-cd147617a454/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d859",1798699326.3209984,1798699386.3209984,"01a2cad5-9731-7500-9a6d-cd147617a454/1","01a2cad5-9731-7500-9a6d-cd147617a454/2",1],"settled_by":"a9ef14a0c3a648932f62014d859"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:p0','payout','SUCCEEDED',1,1,'c773124daa7514ddf1aea6dcdd9b1f98','v2:8c0bcb5be180d0ed7968a36eac7d3645:d608a2b375c9696c04955ce9fb22ccfa','{"cents":100,"order_id":"p0"}','"p0"',NULL,NULL,NULL,'paused_many',1.79869932706000065802e+09,1.79869932706581115724e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-9796-75d0-8b23-13283606de9a/1/0","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d85a",1798699327.0600007,1798699387.0600007,"01a2cad5-9796-75d0-8b23-13283606de9a/1/0","01a2cad5-9796-75d0-8b23-13283606de9a/2",1],"settled_by":"a9ef14a0c3a648932f62014d85a"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:p1','payout','SUCCEEDED',1,1,'7d28c33bf3f1aada57e35f5120a43b4c','v2:0ea9f7cba87807ae6c49844548ed2018:761cd9cdb99e0290758450eec0bbcf7e','{"cents":100,"order_id":"p1"}','"p1"',NULL,NULL,NULL,'paused_many',1.79869932710410714146e+09,1.7986993271108744144e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-9796-75d0-8b23-13283606de9a/1/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d85b",1798699327.1041071,1798699387.1041071,"01a2cad5-9796-75d0-8b23-13283606de9a/1/1","01a2cad5-9796-75d0-8b23-13283606de9a/3",1],"settled_by":"a9ef14a0c3a648932f62014d85b"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:p2','payout','SUCCEEDED',1,1,'d6943056d08adb2de4474cf458a409a8','v2:17a105cba2d2f7ea6871320fe72d5984:b95e0950c522bbe59245e351295f393a','{"cents":100,"order_id":"p2"}','"p2"',NULL,NULL,NULL,'paused_many',1.79869932710410714146e+09,1.7986993271108744144e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-9796-75d0-8b23-13283606de9a/1/2","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d85c",1798699327.1041071,1798699387.1041071,"01a2cad5-9796-75d0-8b23-13283606de9a/1/2","01a2cad5-9796-75d0-8b23-13283606de9a/3",1],"settled_by":"a9ef14a0c3a648932f62014d85c"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:tool','charge','SUCCEEDED',1,1,'9fe8969827a2c06900786f8495a04e8f','v2:ac6b9d8e7a6b0a92d0411adb0f25f1c3:24c8f08baee92a16abb8fd6b2665cba8','{"cents":100,"order_id":"tool"}','"tool 9fe8969827a2c06900786f8495a04e8f"',NULL,NULL,NULL,'tool_calls',1.79869932719598865505e+09,1.79869932719807386397e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-9ea1-77e4-9401-9623f51da4db/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d85d",1798699327.1959887,1798699387.1959887,"01a2cad5-9ea1-77e4-9401-9623f51da4db/1","01a2cad5-9ea1-77e4-9401-9623f51da4db/2",1],"settled_by":"a9ef14a0c3a648932f62014d85d"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:approved','charge','SUCCEEDED',1,1,'7c0ae24cf6611e8be9845f448ad2de7f','v2:e188ad4d2d9e17e058ee5ce5bcb9ee5c:c75d4a457b178dc86cbe22df55fc9e84','{"cents":200,"order_id":"approved"}','"approved 7c0ae24cf6611e8be9845f448ad2de7f"',NULL,NULL,NULL,'tool_calls',1.79869932729600811001e+09,1.79869932729759669301e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2cad5-9ea1-77e4-9401-9623f51da4db/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d85f",1798699327.296008,1798699387.296008,"01a2cad5-9ea1-77e4-9401-9623f51da4db/1","01a2cad5-9ea1-77e4-9401-9623f51da4db/10",1],"settled_by":"a9ef14a0c3a648932f62014d85f"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:lost-tool','charge','AMBIGUOUS',1,1,'d53c53fc5318c0f8c3c02775f98fca25','v2:0a9b5ac6a7ebdf19703b4d7c5e5a204d:17d77299d4a52cc460082b11bb94a584','{"cents":100,"order_id":"lost-tool"}',NULL,'"TimeoutError"
"the provider said so"',NULL,NULL,'tool_calls',1.7986993273230047226e+09,1.79869932732501626015e+09,2,'[["default","tool_calls","01a2cad5-9ea1-77e4-9401-9623f51da4db/1","1:AMBIGUOUS"]]','{"namespace":"default","task_queue":"promises","step":"01a2cad5-9ea1-77e4-9401-9623f51da4db/1","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d860",1798699327.3230047,1798699387.3230047,"01a2cad5-9ea1-77e4-9401-9623f51da4db/1","01a2cad5-9ea1-77e4-9401-9623f51da4db/12",1],"unknown":[1798699327.3230047,1798699387.3230047,1798699327.3250163,null,0,false]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:no-workflow','charge','SUCCEEDED',1,1,'d6e39720c113fa7808da1e65992ec93b','v2:20a29b0c1c2655295e1eb52d1aee0ed2:4e0acfdb21f8b58442db0c2dbe01f9b6','{"cents":100,"order_id":"no-workflow"}','"no-workflow d6e39720c113fa7808da1e65992ec93b"',NULL,NULL,NULL,NULL,1.79869932844900941846e+09,1.79869932845081853872e+09,2,NULL,'{"namespace":"default","step":"effects/65df73d33b4f145f-0/0","timeout":60.0,"claim":["a9ef14a0c3a648932f62014d861",1798699328.4490094,1798699388.4490094,"effects/65df73d33b4f145f-0/0","",1],"settled_by":"a9ef14a0c3a648932f62014d861"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:shadowed','charge','SUCCEEDED',1,1,'b20d7676a396953a9c7b39046763f172','v2:35fd1adf61295a85c148952628c24e37:ef8ef6171804ec9c6a848dd5cf10ad99','{"cents":100,"order_id":"shadowed"}','"shadowed b20d7676a396953a9c7b39046763f172"',NULL,NULL,NULL,'shadow',1.79869932857699108127e+09,1.79869932858000850677e+09,4,NULL,'{"namespace":"default","task_queue":"shadow","step":"01a2cad5-a3f0-7a03-9e55-340465356879/1","timeout":60.0,"claim":["shadow-a9ef14a0c3a648932f62014d862",1798699328.576991,1798699388.576991,"01a2cad5-a3f0-7a03-9e55-340465356879/1","01a2cad5-a3f0-7a03-9e55-340465356879/1",1],"settled_by":"shadow-a9ef14a0c3a648932f62014d862"}',NULL,'{"shadow":{"tries":2,"made":2,"exposed":true}}',NULL,NULL);
CREATE TABLE counterfoil_request_items (
	request_id TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	seen TEXT NOT NULL, 
	result TEXT NOT NULL, 
	value TEXT, 
	PRIMARY KEY (request_id, subject)
);
CREATE TABLE counterfoil_requests (
	request_id TEXT NOT NULL, 
	action TEXT NOT NULL, 
	state TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	asked_by TEXT NOT NULL, 
	asked_at DOUBLE NOT NULL, 
	needs_approval BOOLEAN NOT NULL, 
	orphans BOOLEAN NOT NULL, 
	answered_by TEXT, 
	lease_until DOUBLE, 
	PRIMARY KEY (request_id)
);
CREATE TABLE counterfoil_settings (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "counterfoil_settings" VALUES('log_id','c0c2b4b945264ee38e182fdb5b990e7a');
CREATE TABLE counterfoil_shadow_misses (
	command TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	tries BIGINT NOT NULL, 
	PRIMARY KEY (command, kind)
);
CREATE TABLE counterfoil_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT counterfoil_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "counterfoil_version" VALUES('0009');
CREATE INDEX counterfoil_records_state ON counterfoil_records (state, id) WHERE state <> 'SUCCEEDED';
CREATE INDEX counterfoil_records_due ON counterfoil_records (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX counterfoil_decisions_id ON counterfoil_decisions (id);
CREATE INDEX counterfoil_delay_log_command ON counterfoil_delay_log (command_id);
CREATE INDEX counterfoil_delay_outbox_shard ON counterfoil_delay_outbox (shard, number);
CREATE INDEX counterfoil_delay_messages_due ON counterfoil_delay_messages (shard, route, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX counterfoil_delay_messages_state ON counterfoil_delay_messages (state, message_id) WHERE state IN ('RETRY_WAIT', 'PUBLISHING', 'UNCERTAIN', 'DEAD_LETTER');
CREATE INDEX counterfoil_awaits_open ON counterfoil_awaits (id) WHERE state = 'OPEN';
CREATE INDEX counterfoil_awaits_wake ON counterfoil_awaits (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX counterfoil_records_flagged ON counterfoil_records (id) WHERE (flag IS NOT NULL OR extra_flags IS NOT NULL);
CREATE INDEX counterfoil_records_reference ON counterfoil_records (reference) WHERE reference IS NOT NULL;
CREATE INDEX counterfoil_records_provider_key ON counterfoil_records (provider_key);
CREATE INDEX counterfoil_records_workflow ON counterfoil_records (workflow_id);
CREATE INDEX counterfoil_evidence_command_id ON counterfoil_evidence (command_id) WHERE command_id IS NOT NULL;
CREATE INDEX counterfoil_evidence_provider_key ON counterfoil_evidence (provider_key) WHERE provider_key IS NOT NULL;
CREATE INDEX counterfoil_evidence_reference ON counterfoil_evidence (reference) WHERE reference IS NOT NULL;
CREATE INDEX counterfoil_attempts_provider_key ON counterfoil_attempts (provider_key);
CREATE INDEX counterfoil_records_waited_for ON counterfoil_records (id) WHERE waiters IS NOT NULL AND state <> 'DISPATCHING';
CREATE INDEX counterfoil_findings_open ON counterfoil_findings (command, finding) WHERE dismissed_at IS NULL;
CREATE INDEX counterfoil_request_items_subject ON counterfoil_request_items (subject);
CREATE INDEX counterfoil_records_stopped ON counterfoil_records (state, command, updated_at) WHERE state IN ('AMBIGUOUS', 'DLQ', 'FAILED_RETRYABLE', 'USER_ACTION_REQUIRED');
CREATE INDEX counterfoil_records_flagged_age ON counterfoil_records (command, updated_at) WHERE (flag IS NOT NULL OR extra_flags IS NOT NULL);
COMMIT;
