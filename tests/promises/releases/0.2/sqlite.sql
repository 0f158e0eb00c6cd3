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
INSERT INTO "counterfoil_attempts" VALUES('mend:busy-1',1,1,'first','FAILED_RETRYABLE','fbe5a6647af5e944dc5c78ba61c12437',1.79868620980401182178e+09,1.79868620983100843428e+09,NULL,'"RetryableFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('mend:lost-1',1,1,'first','FAILED_RETRYABLE','bfc72ad1ca5b2950d1f49191323c4dc2',1.79868621130201220515e+09,1.79868621343798923495e+09,'a lookup found no trace of the write','"TimeoutError"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('charge:busy-retried',1,1,'first','FAILED_RETRYABLE','69679f769ab14f3f9b8751d6dd7396f1',1.79868622296101140977e+09,1.79868622303998923301e+09,NULL,'"RetryableFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('charge:busy-woken',1,1,'first','FAILED_RETRYABLE','41e52c4bdb23807697f2459e6badbf6c',1.79868622563100314139e+09,1.7986862259309813976e+09,NULL,'"RetryableFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('charge:busy-many',1,1,'first','FAILED_RETRYABLE','2888fdbe79b0a00ff265a9efd281f771',1.79868622745698404316e+09,1.79868622751998901362e+09,NULL,'"RetryableFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('charge:busy-orphan',1,1,'first','FAILED_RETRYABLE','083e032bd0c70dad33393aeb9a4461e1',1.79868621806600689893e+09,1.79868621807699060437e+09,NULL,'"RetryableFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('charge:declined-2',1,1,'first','DLQ','9dfb54f18a564481db9798cae54891e1',1.79868621409000754352e+09,1.79868621410501456259e+09,NULL,'"TerminalFailure"
"the provider said so"',NULL);
INSERT INTO "counterfoil_attempts" VALUES('pay:first',1,1,'first','UNDONE','4333ca76291b085dece3449fb4c06f34',1.79868625089998698234e+09,1.79868625215900230411e+09,'pay.undo:first:1 reversed it',NULL,'"first 4333ca76291b085dece3449fb4c06f34"');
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
INSERT INTO "counterfoil_awaits" VALUES('approval:answered','approval','COMPLETED',1.7986862407659842968e+09,1.79868624105799651147e+09,1798686840.766,NULL,NULL,'null','null
null','true',NULL,NULL,4,NULL,'{"opener": ["default", "awaited"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": ["203854a34dc3a554:", "operator", "on call", 1798686241.0579965], "reserve_stamp": null, "taken": true, "refused": null}');
INSERT INTO "counterfoil_awaits" VALUES('approval:late','approval','TIMED_OUT',1.79868624128298020361e+09,1.79868624237398195262e+09,1798686242.283,NULL,NULL,'null','null
null',NULL,NULL,NULL,2,NULL,'{"opener": ["default", "awaited"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": null, "reserve_stamp": null, "taken": false, "refused": null}');
INSERT INTO "counterfoil_awaits" VALUES('approval:open','approval','OPEN',1.79868624352899503706e+09,1.79868624352899503706e+09,4952286243.529,'finance',NULL,'null','null
null',NULL,NULL,NULL,1,'[["default", "still_waiting"]]','{"opener": ["default", "still_waiting"], "terms": [{"type": "boolean"}, "interaction-id", "interaction-api", false], "stamp": null, "reserve_stamp": null, "taken": false, "refused": null}');
INSERT INTO "counterfoil_awaits" VALUES('check:23bf0d244a4cb62c85fc3aa0-0','check','COMPLETED',1.79868624626899218559e+09,1.79868624638599014283e+09,1798686846.269,NULL,NULL,'"piped ac8c70fd6118d5d69d554f363caf121e"','null
null','"checked"',NULL,NULL,4,NULL,'{"opener": ["default", "pipeline"], "terms": [{}, "interaction-id", "interaction-api", false], "stamp": ["d316608b8543ea8e:", "operator", "on call", 1798686246.3859901], "reserve_stamp": null, "taken": true, "refused": null}');
INSERT INTO "counterfoil_awaits" VALUES('tool-approval:charge:48326ea04a9fea2e1558fc5af880395a','tool-approval','COMPLETED',1.79868626635401701921e+09,1.79868626655598735811e+09,4952286266.354,NULL,NULL,'{"arguments":{"payment":{"cents":200,"order_id":"approved"}},"command":"charge"}','null
null','{"approved":true}',NULL,NULL,4,NULL,'{"opener": ["default", "tool_calls"], "terms": [{"properties": {"approved": {"type": "boolean"}}, "required": ["approved"], "type": "object"}, "interaction-id", "interaction-api", false], "stamp": ["7433bc2811801934:", "operator", "on call", 1798686266.5559874], "reserve_stamp": null, "taken": true, "refused": null}');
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
INSERT INTO "counterfoil_decisions" VALUES('mend:lost-1',1,'not_found','lookup',1.79868621343798923495e+09,'a lookup found no trace of the write',NULL,1);
INSERT INTO "counterfoil_decisions" VALUES('charge:busy-retried',1,'retry','a signal',1.79868622344598174094e+09,'',NULL,2);
INSERT INTO "counterfoil_decisions" VALUES('charge:lost-resolved',1,'happened','a signal',1.79868622444098734858e+09,'',NULL,3);
INSERT INTO "counterfoil_decisions" VALUES('charge:busy-woken',1,'retry','on call',1798686226.39499,'up',NULL,4);
INSERT INTO "counterfoil_decisions" VALUES('charge:busy-many',1,'retry','a signal',1.79868624005100131036e+09,'',NULL,5);
INSERT INTO "counterfoil_decisions" VALUES('charge:busy-orphan',1,'retry','on call',1.79868624407701039311e+09,'',NULL,6);
INSERT INTO "counterfoil_decisions" VALUES('charge:declined-2',1,'redo','on call',1.79868624424498367306e+09,'new card','{"cents":100,"order_id":"declined-2"}',7);
INSERT INTO "counterfoil_decisions" VALUES('charge:lost-3',1,'happened','on call',1.79868624531699562068e+09,'',NULL,8);
INSERT INTO "counterfoil_decisions" VALUES('pay:returned',1,'undo','saga_completed',1.79868625009898543357e+09,'',NULL,9);
INSERT INTO "counterfoil_decisions" VALUES('pay:returned',1,'undone','worker',1.79868625034601688382e+09,'pay.undo:returned:1',NULL,10);
INSERT INTO "counterfoil_decisions" VALUES('pay:declined-pay',1,'let_go','saga_failed',1.79868625158998513219e+09,'its saga failed',NULL,11);
INSERT INTO "counterfoil_decisions" VALUES('pay:second',1,'let_go','saga_failed',1.79868625166699147221e+09,'its saga failed',NULL,12);
INSERT INTO "counterfoil_decisions" VALUES('pay:third',1,'let_go','saga_failed',1.79868625166699147221e+09,'its saga failed',NULL,13);
INSERT INTO "counterfoil_decisions" VALUES('pay:first',1,'let_go','saga_failed',1.79868625173401975626e+09,'its saga failed',NULL,14);
INSERT INTO "counterfoil_decisions" VALUES('pay:second',1,'undone','worker',1.79868625192500638954e+09,'pay.undo:second:1',NULL,15);
INSERT INTO "counterfoil_decisions" VALUES('pay:third',1,'undone','worker',1.79868625192500638954e+09,'pay.undo:third:1',NULL,16);
INSERT INTO "counterfoil_decisions" VALUES('pay:first',1,'undone','worker',1.79868625215900230411e+09,'pay.undo:first:1',NULL,17);
INSERT INTO "counterfoil_decisions" VALUES('pay:first',1,'again','saga_failed',1.79868625229201316837e+09,'it was asked for again after it had been undone','{"cents":100,"order_id":"first"}',18);
INSERT INTO "counterfoil_decisions" VALUES('charge:lost-shipping',1,'let_go','saga_held_back',1.79868625413400673863e+09,'its saga failed',NULL,19);
INSERT INTO "counterfoil_decisions" VALUES('pay:before-shipping',1,'let_go','saga_held_back',1.79868625428500175473e+09,'its saga failed',NULL,20);
INSERT INTO "counterfoil_decisions" VALUES('pay:lost-pay',1,'let_go','saga_cancelled',1.79868625636099123952e+09,'its saga failed',NULL,21);
INSERT INTO "counterfoil_decisions" VALUES('transfer:observed',1,'observed_happened','root',1.79868625711101746554e+09,'applied, reference tr-observed, receipt r3',NULL,22);
INSERT INTO "counterfoil_decisions" VALUES('transfer:before-its-call',1,'observed_happened','root',1.79868625816999387744e+09,'applied',NULL,23);
INSERT INTO "counterfoil_decisions" VALUES('payout:b1',1,'different','workflow nightly',1.79868626920401144023e+09,'the ledger has another cents',NULL,24);
INSERT INTO "counterfoil_decisions" VALUES('charge:shadowed',1,'repeated','shadow mode',1.79868627131098055837e+09,'shadow made the write again','"shadowed b20d7676a396953a9c7b39046763f172"',25);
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
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:waiting',1,1,'SCHEDULED',1.79868622052501583104e+09,4.95228621929503631587e+09,'promises/0/81ac61c01c2d4bd8b0c8c2d41c065d18','workflow ''delayed''',NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:cancelled',1,1,'SCHEDULED',1798686221.05899,1.79877262062427902217e+09,'promises/0/6b7636a0c2fc4d1385b56b39cb0779ae','workflow ''delayed''',NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:due',1,1,'SCHEDULED',1.79868622161300039286e+09,1.79868622123467493054e+09,'promises/0/e6bf3660953b4a9180f79925af0bf6c5','workflow ''delayed''',NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:due',2,1,'PUBLISHING',1.79868622172199201588e+09,1.79868622123467493054e+09,NULL,NULL,NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:due',3,1,'PUBLISHED',1.79868622184100151063e+09,1.79868622123467493054e+09,NULL,NULL,NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:cancelled',2,1,'SUPERSEDED',1.79868622210299968717e+09,1.79877262062427902217e+09,'promises/0/8128827dbd4243869e4baef07241d97b','workflow ''delayed''',NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:cancelled',2,2,'SCHEDULED',1.79868622210299968717e+09,1.79885902174654197689e+09,'promises/0/8128827dbd4243869e4baef07241d97b','workflow ''delayed''',NULL);
INSERT INTO "counterfoil_delay_events" VALUES('promises/0/charge:cancelled',3,2,'CANCELED',1.79868622244300985332e+09,1.79885902174654197689e+09,'promises/0/2755f32da08b49d79a3f5ecd36a22348','workflow ''delayed''',NULL);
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
INSERT INTO "counterfoil_delay_log" VALUES('promises/0',1,'promises/0/81ac61c01c2d4bd8b0c8c2d41c065d18','promises/0/charge:waiting','b783a9b76a40547af876fa6ccd9b89e00d95ce5c6cd04b19f6dfb5bf9d90cbb5',1.79868621965501451495e+09,1.80127821929503607748e+09,378,NULL,'SCHEDULED',1,1);
INSERT INTO "counterfoil_delay_log" VALUES('promises/0',2,'promises/0/6b7636a0c2fc4d1385b56b39cb0779ae','promises/0/charge:cancelled','8c141fefef8b5937d7e5d63f78c462f7e98a48c4c3df36008a394ef64ad615ef',1.79868622095901060107e+09,1.80127822062427902227e+09,382,NULL,'SCHEDULED',1,1);
INSERT INTO "counterfoil_delay_log" VALUES('promises/0',3,'promises/0/e6bf3660953b4a9180f79925af0bf6c5','promises/0/charge:due','066737446db27063dabdc425f81546d8c9bfb910dc35c6fa2b7a7e8e72e94d1f',1.79868622151000356673e+09,1.80127822123467493057e+09,370,NULL,'SCHEDULED',1,1);
INSERT INTO "counterfoil_delay_log" VALUES('promises/0',4,'promises/0/8128827dbd4243869e4baef07241d97b','promises/0/charge:cancelled','54c5c9c124b2be5c2cda0ccac0f444a2e24f5abd1a836e517caa3fcfed59b865',1.79868622192500829696e+09,1.80127822174654197689e+09,296,NULL,'RESCHEDULED',2,2);
INSERT INTO "counterfoil_delay_log" VALUES('promises/0',5,'promises/0/2755f32da08b49d79a3f5ecd36a22348','promises/0/charge:cancelled','0e6057d60070c6bcc277017b8e95b7b8554828c313e12643e561eb27f1e65fbe',1.79868622228698587421e+09,1.80127822219677805907e+09,263,NULL,'CANCELED',3,2);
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
INSERT INTO "counterfoil_delay_messages" VALUES('promises/0/charge:waiting','promises/0','charge','default','SCHEDULED',1,1,4.95228621929503631587e+09,NULL,4.95228621929503631587e+09,1.79868622052501583104e+09,NULL,NULL,NULL,0,NULL,'{"cents":100,"order_id":"waiting"}');
INSERT INTO "counterfoil_delay_messages" VALUES('promises/0/charge:cancelled','promises/0','charge','default','CANCELED',3,2,1.79885902174654197689e+09,NULL,NULL,1.79868622244300985332e+09,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "counterfoil_delay_messages" VALUES('promises/0/charge:due','promises/0','charge','default','PUBLISHED',3,1,1.79868622123467493054e+09,NULL,NULL,1.79868622184100151063e+09,'charge:due',2,1,0,NULL,NULL);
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
INSERT INTO "counterfoil_delay_shards" VALUES('promises/0',1,5,4.95228621929503631587e+09,0.0);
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
INSERT INTO "counterfoil_evidence" VALUES('af8c9028d5afa3ff3d12fa88107d3a7f','happened',NULL,NULL,NULL,'tr-early',NULL,'bank','"paid"',1.79868625811201786994e+09);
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
INSERT INTO "counterfoil_findings" VALUES('payout:b1','different','payout','the ledger has another cents',1.79868626925100374221e+09,NULL,NULL,NULL);
INSERT INTO "counterfoil_findings" VALUES('payout:not-ours','extra','payout','the ledger has it, and the store has no record',1.79868626925100374221e+09,1.79868626952700328821e+09,'finance','paid by hand');
CREATE TABLE counterfoil_gates (
	id TEXT NOT NULL, 
	version BIGINT NOT NULL, 
	holds_until DOUBLE NOT NULL, 
	delete_at DOUBLE NOT NULL, 
	detail TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "counterfoil_gates" VALUES('limit:bank',5908840344461,1.79868624891698169706e+09,1.79877266482700848577e+09,'{"next_at": 1798686264.8270085, "retry_at": 0.0, "shares": {}, "cause": "concurrency", "holds_until": 1798686248.9169817, "settings": "100 in 1 s, 2 at once", "commands": ["payout"]}');
INSERT INTO "counterfoil_gates" VALUES('pause:book',137486002775129,1000000000000.0,1000000000000.0,'{"since": 1798686264.9629965, "by": "on call", "reason": "month end"}');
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
INSERT INTO "counterfoil_records" VALUES('charge:coded','charge','SUCCEEDED',1,1,'ea4905a5c115a347da1a15bf82c748ee','v2:a061ba90e35fcb7ca11cfab1cb7326a0:56d89472a097cb6b30a8de860811b898','#["default", "coded", true, "CloKHAoIZW5jb2RpbmcSEGJpbmFyeS9lbmNyeXB0ZWQSOqdDVisyXM3h4/a/pHaH31pRrwbGsfiteIzc/CiKZuH6LKaFFh/A/60AUsnCNpJp3aCKz/RcLsHCdhI="]','#["default", "coded", true, "CmIKHAoIZW5jb2RpbmcSEGJpbmFyeS9lbmNyeXB0ZWQSQqdDVisyXM3h4/a/pHaH31pRrwbGsfiteIzUpWmGZ+rqf+HeExbA5u5aQ5yWcawzjbXUjKZSe5HEMldc5EnX5g2NLQ=="]',NULL,NULL,NULL,'coded',1.79868620642998075487e+09,1.79868620644420051579e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-65ab-70f6-8cee-58b83e288767/1","timeout":60.0,"claim":["edf33da2708c25756b72886f431",1798686206.4299808,1798686266.4299808,"01a2ca0d-65ab-70f6-8cee-58b83e288767/1","01a2ca0d-65ab-70f6-8cee-58b83e288767/1",1],"settled_by":"edf33da2708c25756b72886f431"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:plain','charge','SUCCEEDED',1,1,'1712536fa55b4cf14805417bb6adace8','v2:bf4b77f3fc4b580995733e4d07093724:a778043eddddbd9c7363585f855636e2','{"cents":100,"order_id":"plain"}','"plain 1712536fa55b4cf14805417bb6adace8"',NULL,NULL,NULL,'plain',1.79868620788601779941e+09,1.79868620791076350216e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-6d6f-7c08-9696-39236500c044/1","timeout":60.0,"claim":["edf33da2708c25756b72886f432",1798686207.8860178,1798686267.8860178,"01a2ca0d-6d6f-7c08-9696-39236500c044/1","01a2ca0d-6d6f-7c08-9696-39236500c044/1",1],"settled_by":"edf33da2708c25756b72886f432"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:é%3A1','charge','SUCCEEDED',1,1,'d0105872cf50ec5cea4cbc3af4554022','v2:24e32d388d33fb05c5f7e1a1388c1b4e:5f6d75e1b12cc4251e04212328e1dece','{"cents":100,"order_id":"\u00e9:1"}','"\u00e9:1 d0105872cf50ec5cea4cbc3af4554022"',NULL,NULL,NULL,'executed',1.79868620848098540311e+09,1.79868620849073624617e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-7040-7380-a448-d31727fe1ef8/1","timeout":60.0,"claim":["edf33da2708c25756b72886f433",1798686208.4809854,1798686268.4809854,"01a2ca0d-7040-7380-a448-d31727fe1ef8/1","01a2ca0d-7040-7380-a448-d31727fe1ef8/1",1],"settled_by":"edf33da2708c25756b72886f433"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:local','charge','SUCCEEDED',1,1,'4af75804eafe8fa78e83ad5a1dab2ceb','v2:e566b356e4348d10ec448533d4c43dde:13f2f78e46e37ada988e3af369ff4444','{"cents":100,"order_id":"local"}','"local 4af75804eafe8fa78e83ad5a1dab2ceb"',NULL,NULL,NULL,'executed',1798686208.76998,1.79868620881148409849e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-7040-7380-a448-d31727fe1ef8/1","timeout":60.0,"claim":["edf33da2708c25756b72886f434",1798686208.76998,1798686268.76998,"01a2ca0d-7040-7380-a448-d31727fe1ef8/1","01a2ca0d-7040-7380-a448-d31727fe1ef8/2",1],"settled_by":"edf33da2708c25756b72886f434"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('mend:busy-1','mend','SUCCEEDED',2,1,'fbe5a6647af5e944dc5c78ba61c12437','v2:d0a323267bb8e2907a680b61fd075106:2a4c29a2fe3c6c179c1bd7875a97bdc4','{"cents":100,"order_id":"busy-1"}','"busy-1 fbe5a6647af5e944dc5c78ba61c12437"',NULL,NULL,NULL,'recovered',1.79868620980401182178e+09,1.7986862111283419132e+09,4,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-75a6-7eae-830d-5c856fc64288/1","timeout":60.0,"claim":["edf33da2708c25756b72886f437",1798686211.0660048,1798686271.0660048,"01a2ca0d-75a6-7eae-830d-5c856fc64288/1","01a2ca0d-75a6-7eae-830d-5c856fc64288/2",1],"terms":[null,0.0,[5,0.1,2.0,300.0],null],"cause":"backoff","chain":2,"tries":1,"settled_by":"edf33da2708c25756b72886f437"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('mend:lost-1','mend','SUCCEEDED',2,1,'bfc72ad1ca5b2950d1f49191323c4dc2','v2:9caf81d42500e2dabb2f830a5d39205b:525c824aed90fb99b3ad65dbdfa924ca','{"cents":100,"order_id":"lost-1"}','"lost-1 bfc72ad1ca5b2950d1f49191323c4dc2"',NULL,NULL,NULL,'recovered',1.79868621130201220515e+09,1.79868621362540578845e+09,9,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-75a6-7eae-830d-5c856fc64288/1","timeout":1.0,"claim":["edf33da2708c25756b72886f43a",1798686213.6140094,1798686214.6140094,"01a2ca0d-75a6-7eae-830d-5c856fc64288/1","01a2ca0d-75a6-7eae-830d-5c856fc64288/5",1],"terms":[null,0.0,[5,0.1,2.0,300.0],null],"cause":"backoff","chain":2,"tries":1,"settled_by":"edf33da2708c25756b72886f43a"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:declined-1','charge','DLQ',1,1,'af9f78ff2637dfe2e9b534a402550b4d','v2:23bd31d9cf9cb317097c72282aa89ecd:70adc013935880013dffaa61ad08f203','{"cents":100,"order_id":"declined-1"}',NULL,'"TerminalFailure"
"the provider said so"',NULL,NULL,'given_up',1.79868621393700098992e+09,1.79868621394899034495e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-8649-78a5-ad81-9664f8980bdd/1","timeout":60.0,"claim":["edf33da2708c25756b72886f43b",1798686213.937001,1798686273.937001,"01a2ca0d-8649-78a5-ad81-9664f8980bdd/1","01a2ca0d-8649-78a5-ad81-9664f8980bdd/1",1]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:declined-2','charge','SUCCEEDED',2,2,'291f9ff50d5ff0e6124450c66137c299','v2:7d9bb4f2c298c3f868b5ad84c3a67c62:4867581930c02e701ae62c15950dd28c','{"cents":200,"order_id":"declined-2"}','"declined-2 291f9ff50d5ff0e6124450c66137c299"',NULL,NULL,NULL,'given_up',1.79868621409000754352e+09,1.79868624487503266334e+09,6,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-8649-78a5-ad81-9664f8980bdd/1","timeout":60.0,"claim":["edf33da2708c25756b72886f839",1798686244.8420033,1798686304.8420033,"counterfoil:charge:declined-2:2:1798686214090/1","01a2ca0d-fdb1-7f22-b836-2110413a4775/1",1],"cause":"redo","chain":2,"redone":2,"earlier":["v2:3336da33def32de782a954ca149c671a:85068026be92ab8e0de7e86a30551fbc"],"settled_by":"edf33da2708c25756b72886f839"}',NULL,'{"key_since":2,"unwritten_through":1}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:lost-2','charge','AMBIGUOUS',1,1,'5552d3e16b984456d204004621c2f9d0','v2:35f35754046d9671f0d1b439ba372284:23e2bfc0f68f3d16720bcf9abb9cd163','{"cents":100,"order_id":"lost-2"}',NULL,'"TimeoutError"
"the provider said so"',NULL,NULL,'given_up',1798686214.26301,1.79868621429000639911e+09,2,'[["default","given_up","01a2ca0d-8649-78a5-ad81-9664f8980bdd/1","1:AMBIGUOUS"]]','{"namespace":"default","task_queue":"promises","step":"01a2ca0d-8649-78a5-ad81-9664f8980bdd/1","timeout":60.0,"claim":["edf33da2708c25756b72886f43d",1798686214.26301,1798686274.26301,"01a2ca0d-8649-78a5-ad81-9664f8980bdd/1","01a2ca0d-8649-78a5-ad81-9664f8980bdd/3",1],"unknown":[1798686214.26301,1798686274.26301,1798686214.2900064,null,0,false]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:lost-3','charge','SUCCEEDED',1,1,'ed488a1aadedd83fa8c483c5241b7378','v2:81505d17244bd131b2f27b0b239b4ec4:6bb117a9c96d86da585a1bc9c7f1bf58','{"cents":100,"order_id":"lost-3"}','"x"',NULL,NULL,NULL,'given_up',1798686215.47101,1.79868624531699562068e+09,4,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-8649-78a5-ad81-9664f8980bdd/1","timeout":60.0,"claim":["edf33da2708c25756b72886f43e",1798686215.47101,1798686275.47101,"01a2ca0d-8649-78a5-ad81-9664f8980bdd/1","01a2ca0d-8649-78a5-ad81-9664f8980bdd/4",1]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:sign-1','charge','USER_ACTION_REQUIRED',1,1,'2615518af5f092dc7bdc7c069e535d22','v2:0e9fbb86b2f20434447af6f43770333a:fc7beea9dd07880a8c5c58ed5360b0c8','{"cents":100,"order_id":"sign-1"}',NULL,'"UserActionRequired"
"the provider said so"',NULL,NULL,'given_up',1.79868621680900311462e+09,1.79868621684098839753e+09,2,'[["default","given_up","01a2ca0d-8649-78a5-ad81-9664f8980bdd/1","1:USER_ACTION_REQUIRED"]]','{"namespace":"default","task_queue":"promises","step":"01a2ca0d-8649-78a5-ad81-9664f8980bdd/1","timeout":60.0,"claim":["edf33da2708c25756b72886f43f",1798686216.809003,1798686276.809003,"01a2ca0d-8649-78a5-ad81-9664f8980bdd/1","01a2ca0d-8649-78a5-ad81-9664f8980bdd/5",1]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-orphan','charge','SUCCEEDED',2,1,'083e032bd0c70dad33393aeb9a4461e1','v2:8f3d331af27c6d3c886222320c833952:3a4d033a7ae70996ed51d240c0f9c48e','{"cents":100,"order_id":"busy-orphan"}','"busy-orphan 083e032bd0c70dad33393aeb9a4461e1"',NULL,NULL,NULL,'given_up',1.79868621806600689893e+09,1.7986862446668562889e+09,7,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-8649-78a5-ad81-9664f8980bdd/1","timeout":60.0,"claim":["edf33da2708c25756b72886f838",1798686244.6179852,1798686304.6179852,"counterfoil:charge:busy-orphan:2:1798686218066/1","01a2ca0d-fd29-71ef-9a14-9984a9d6956b/1",1],"cause":"retry","chain":2,"settled_by":"edf33da2708c25756b72886f838"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:due','charge','SUCCEEDED',1,1,'6bbb5b232d7c3f659f9eb8680cd6df2c','v2:8e79896660308e4043937c7964447c77:8a00f74849ae932cba08b62a804d1f9b','{"cents":100,"order_id":"due"}','"due 6bbb5b232d7c3f659f9eb8680cd6df2c"',NULL,NULL,NULL,NULL,1.79868622172199201588e+09,1.79868622178638267513e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"promises/0/charge:due","timeout":60.0,"claim":["edf33da2708c25756b72886f441",1798686221.721992,1798686281.721992,"promises/0/charge:due","",1],"settled_by":"edf33da2708c25756b72886f441","managed_by":"promises/0/charge:due"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-retried','charge','SUCCEEDED',2,1,'69679f769ab14f3f9b8751d6dd7396f1','v2:78f2f2923f13274484276421fab2bd5d:89bbfe2435086ce6ccbe13b9dc90607d','{"cents":100,"order_id":"busy-retried"}','"busy-retried 69679f769ab14f3f9b8751d6dd7396f1"',NULL,NULL,NULL,'retried',1.79868622296101140977e+09,1.79868622373973584176e+09,6,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-a96f-7928-8b78-bded46ef4426/1","timeout":60.0,"claim":["edf33da2708c25756b72886f443",1798686223.7109973,1798686283.7109973,"01a2ca0d-a96f-7928-8b78-bded46ef4426/1","01a2ca0d-a96f-7928-8b78-bded46ef4426/3",1],"cause":"retry","chain":2,"settled_by":"edf33da2708c25756b72886f443"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:lost-resolved','charge','SUCCEEDED',1,1,'af93081a3e705987538a0c116bb5512d','v2:2ba37ea69521877f4db74f27e2f3d475:c07c95facc68998fcf60598d183fa2f4','{"cents":100,"order_id":"lost-resolved"}','"by hand"',NULL,NULL,NULL,'resolved',1.79868622408601045608e+09,1.79868622444098734858e+09,4,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-ae0e-7910-934c-b34fe0a70cbd/1","timeout":60.0,"claim":["edf33da2708c25756b72886f444",1798686224.0860105,1798686284.0860105,"01a2ca0d-ae0e-7910-934c-b34fe0a70cbd/1","01a2ca0d-ae0e-7910-934c-b34fe0a70cbd/1",1]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-woken','charge','SUCCEEDED',2,1,'41e52c4bdb23807697f2459e6badbf6c','v2:4e3d19a079fbd689551085f6b7c016f2:87f1f3330880b4ac1536272d7368dcb0','{"cents":100,"order_id":"busy-woken"}','"busy-woken 41e52c4bdb23807697f2459e6badbf6c"',NULL,NULL,NULL,'woken',1.79868622563100314139e+09,1798686226.6307,6,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-b296-771f-9b55-531cb7ce3906/1","timeout":60.0,"claim":["edf33da2708c25756b72886f448",1798686226.6040013,1798686286.6040013,"01a2ca0d-b296-771f-9b55-531cb7ce3906/1","01a2ca0d-b296-771f-9b55-531cb7ce3906/2",1],"cause":"retry","chain":2,"settled_by":"edf33da2708c25756b72886f448"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-many','charge','SUCCEEDED',2,1,'2888fdbe79b0a00ff265a9efd281f771','v2:9b92f9f45583cced7ba63d2acb14a910:95386eb0b37e3a41c3f5b87c37c08747','{"cents":100,"order_id":"busy-many"}','"busy-many 2888fdbe79b0a00ff265a9efd281f771"',NULL,NULL,NULL,'many',1.79868622745698404316e+09,1.79868624037776660921e+09,6,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-b9a3-7603-9375-5b92896d2919/1/0","timeout":60.0,"claim":["edf33da2708c25756b72886f833",1798686240.353997,1798686300.353997,"01a2ca0d-b9a3-7603-9375-5b92896d2919/1/0","01a2ca0d-b9a3-7603-9375-5b92896d2919/4",1],"cause":"retry","chain":2,"settled_by":"edf33da2708c25756b72886f833"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:m0','charge','SUCCEEDED',1,1,'632f087dd92f95129af19981b6992418','v2:14d46f227e5bdbc8509278ead6a3ce52:d2d691fdbfbdfc9bd02ea0257342fdd8','{"cents":100,"order_id":"m0"}','"m0 632f087dd92f95129af19981b6992418"',NULL,NULL,NULL,'many',1.79868622749001526835e+09,1.7986862275514483452e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-b9a3-7603-9375-5b92896d2919/1/1000","timeout":60.0,"claim":["edf33da2708c25756b72886f44a",1798686227.4900153,1798686287.4900153,"01a2ca0d-b9a3-7603-9375-5b92896d2919/1/1000","01a2ca0d-b9a3-7603-9375-5b92896d2919/2",1],"settled_by":"edf33da2708c25756b72886f44a"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:m1','charge','SUCCEEDED',1,1,'1c98a60e9e9a7503d20fad4bff606dbe','v2:37369340dac20ae5c61ac1fa7895c084:e7e53cb817713b9ea6eaccd63ed3e38e','{"cents":100,"order_id":"m1"}','"m1 1c98a60e9e9a7503d20fad4bff606dbe"',NULL,NULL,NULL,'many',1.7986862275514483452e+09,1.7986862275845127106e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-b9a3-7603-9375-5b92896d2919/1/1001","timeout":60.0,"claim":["edf33da2708c25756b72886f44b",1798686227.5514483,1798686287.5514483,"01a2ca0d-b9a3-7603-9375-5b92896d2919/1/1001","01a2ca0d-b9a3-7603-9375-5b92896d2919/2",1],"settled_by":"edf33da2708c25756b72886f44b"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:m2','charge','SUCCEEDED',1,1,'4a2214d4bb845f0af2ad48519f0829a0','v2:80e2baa00e9173ef1689374a93704e1e:170d0b1912f02087f2d1b6948148d200','{"cents":100,"order_id":"m2"}','"m2 4a2214d4bb845f0af2ad48519f0829a0"',NULL,NULL,NULL,'many',1.79868622760898470881e+09,1.79868622764507460594e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-b9a3-7603-9375-5b92896d2919/1/3","timeout":60.0,"claim":["edf33da2708c25756b72886f44e",1798686227.6089847,1798686287.6089847,"01a2ca0d-b9a3-7603-9375-5b92896d2919/1/3","01a2ca0d-b9a3-7603-9375-5b92896d2919/1",1],"settled_by":"edf33da2708c25756b72886f44e"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:request','charge','SUCCEEDED',1,1,'1b44ad30dc30368cbe9a44b805560e4d','v2:6b0569ce4cb51f9a33c882d93cdc03e8:2ae353984145527c0c6512a2aeaedd46','{"cents":100,"order_id":"request"}','"request 1b44ad30dc30368cbe9a44b805560e4d"',NULL,NULL,NULL,'awaited',1.79868624091701960563e+09,1.79868624092920851706e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-ef7e-77dc-95b3-44f8c4de9f0e/1","timeout":60.0,"claim":["edf33da2708c25756b72886f834",1798686240.9170196,1798686300.9170196,"01a2ca0d-ef7e-77dc-95b3-44f8c4de9f0e/1","01a2ca0d-ef7e-77dc-95b3-44f8c4de9f0e/2",1],"settled_by":"edf33da2708c25756b72886f834"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('counterfoil.handoff:Next:A','counterfoil.handoff','SUCCEEDED',1,1,'handoff:Next:A','v2:8b941e3cb9db1530562ffd7bf63713b7','{"key":["Next","A"],"namespace":"default","task_queue":"promises","workflow":"Next"}
"A"','"handoff:Next:A"',NULL,NULL,NULL,'awaited',1.7986862424289808273e+09,1.7986862424881966114e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0d-ef7e-77dc-95b3-44f8c4de9f0e/1","timeout":10.0,"claim":["edf33da2708c25756b72886f835",1798686242.4289808,1798686252.4289808,"01a2ca0d-ef7e-77dc-95b3-44f8c4de9f0e/1","01a2ca0d-ef7e-77dc-95b3-44f8c4de9f0e/7",1],"terms":[3600.0,60.0,[5,1.0,2.0,300.0],null],"own_key":"handoff:Next:A","settled_by":"edf33da2708c25756b72886f835"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-cancelled','charge','FAILED_RETRYABLE',1,1,'6e4421719e8deb76b39ad7c278082e06','v2:15b0ccb9bdd943b58efc62aa3bb96580:20f4697d914630ac28bc1d2e2869b4db','{"cents":100,"order_id":"busy-cancelled"}',NULL,'"RetryableFailure"
"the provider said so"',NULL,NULL,'cancelled',1.79868624302398872382e+09,1.7986862430430188179e+09,2,'[["default","cancelled","01a2ca0d-f78e-7323-9356-680915338a21/1","1:FAILED_RETRYABLE"]]','{"namespace":"default","task_queue":"promises","step":"01a2ca0d-f78e-7323-9356-680915338a21/1","timeout":60.0,"claim":["edf33da2708c25756b72886f836",1798686243.0239887,1798686303.0239887,"01a2ca0d-f78e-7323-9356-680915338a21/1","01a2ca0d-f78e-7323-9356-680915338a21/1",1]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:busy-parked','charge','FAILED_RETRYABLE',1,1,'72ec574887fd28dfdab5b80d78eaa798','v2:36eb7245038f3b657a173e341ab4aaed:c14367492f5dbb5460fb02a39607966d','{"cents":100,"order_id":"busy-parked"}',NULL,'"RetryableFailure"
"the provider said so"',NULL,NULL,'still_waiting',1.79868624367399501801e+09,1.79868624369201946262e+09,2,'[["default","still_waiting","01a2ca0d-f9d8-7ef9-a58d-43aedf558d8f/1","1:FAILED_RETRYABLE"]]','{"namespace":"default","task_queue":"promises","step":"01a2ca0d-f9d8-7ef9-a58d-43aedf558d8f/1","timeout":60.0,"claim":["edf33da2708c25756b72886f837",1798686243.673995,1798686303.673995,"01a2ca0d-f9d8-7ef9-a58d-43aedf558d8f/1","01a2ca0d-f9d8-7ef9-a58d-43aedf558d8f/2",1]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:piped','charge','SUCCEEDED',1,1,'ac8c70fd6118d5d69d554f363caf121e','v2:6c9c38cf9f922d4304b296ca2481d091','#["default", "pipeline", false, "CkYKFgoIZW5jb2RpbmcSCmpzb24vcGxhaW4KFgoRY291bnRlcmZvaWwtdHlwZWQSATESFHsib3JkZXJfaWQiOiJwaXBlZCJ9"]','#["default", "pipeline", false, "CloKFgoIZW5jb2RpbmcSCmpzb24vcGxhaW4KFgoRY291bnRlcmZvaWwtdHlwZWQSATESKCJwaXBlZCBhYzhjNzBmZDYxMThkNWQ2OWQ1NTRmMzYzY2FmMTIxZSI="]',NULL,NULL,NULL,'pipeline',1.79868624590299129488e+09,1.7986862459379987717e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-024e-73d0-8833-b5ef5c05a23e/1","timeout":60.0,"claim":["edf33da2708c25756b72886f83a",1798686245.9029913,1798686305.9029913,"01a2ca0e-024e-73d0-8833-b5ef5c05a23e/1","01a2ca0e-024e-73d0-8833-b5ef5c05a23e/2",1],"settled_by":"edf33da2708c25756b72886f83a"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('counterfoil.handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0','counterfoil.handoff','SUCCEEDED',1,1,'handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0','v2:f6e64c2886ce96cc2c6110036a61850f','{"key":["checked.to.subscriber","23bf0d244a4cb62c85fc3aa0-0"],"namespace":"default","task_queue":"promises","workflow":"counterfoil.pipeline"}
{"input":"checked","pipeline":"subscriber","publication":"checked"}','"handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0"',NULL,NULL,NULL,'pipeline',1.79868624674700212473e+09,1.79868624681364727016e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-024e-73d0-8833-b5ef5c05a23e/1","timeout":10.0,"claim":["edf33da2708c25756b72886f83b",1798686246.7470021,1798686256.7470021,"01a2ca0e-024e-73d0-8833-b5ef5c05a23e/1","01a2ca0e-024e-73d0-8833-b5ef5c05a23e/7",1],"terms":[3600.0,60.0,[5,1.0,2.0,300.0],null],"own_key":"handoff:checked.to.subscriber:23bf0d244a4cb62c85fc3aa0-0","settled_by":"edf33da2708c25756b72886f83b"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:b0','payout','SUCCEEDED',1,1,'e2a845d29f57cc75d47e3dfefd70839e','v2:01b3234a107e2c378994a77d6bfdfe2d:97f0ccf4bb3b5a2bd242a8f81f37ef4b','{"cents":100,"order_id":"b0"}','"b0"',NULL,NULL,NULL,'batched',1.79868624794598960881e+09,1.79868624799021148679e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1/0","timeout":60.0,"claim":["edf33da2708c25756b72886f83c",1798686247.9459896,1798686307.9459896,"01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1/0","01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1",1],"settled_by":"edf33da2708c25756b72886f83c"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:b1','payout','SUCCEEDED',1,1,'fa16cb437a5d5a6815bbb49a3b9ec372','v2:5947eb1d0e02558e85fd921e72daddba:aeb97d8ac01ff16ebdf790be5a0221e2','{"cents":100,"order_id":"b1"}','"b1"',NULL,NULL,NULL,'batched',1.79868624794598960881e+09,1.79868624799021148679e+09,3,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1/1","timeout":60.0,"claim":["edf33da2708c25756b72886f83d",1798686247.9459896,1798686307.9459896,"01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1/1","01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1",1],"settled_by":"edf33da2708c25756b72886f83d"}',NULL,NULL,'different',NULL);
INSERT INTO "counterfoil_records" VALUES('payout:b2','payout','SUCCEEDED',1,1,'abc1d8346a4f6188cf4d54ac91a428f4','v2:a17403e63b816f6046846a4a2916338a:33adc2800d63149c016afe38d91e617f','{"cents":100,"order_id":"b2"}','"b2"',NULL,NULL,NULL,'batched',1.79868624794598960881e+09,1.79868624799021148679e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1/2","timeout":60.0,"claim":["edf33da2708c25756b72886f83e",1798686247.9459896,1798686307.9459896,"01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1/2","01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1",1],"settled_by":"edf33da2708c25756b72886f83e"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:b3','payout','SUCCEEDED',1,1,'115ce39959f5ab0ad5c5a1f0ee87dc0d','v2:3e91a43db8a7dddf7376d0948c3cbdfb:b9aca4582bd2bef9c66505ecf8fc6614','{"cents":100,"order_id":"b3"}','"b3"',NULL,NULL,NULL,'batched',1.79868624794598960881e+09,1.79868624799021148679e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1/3","timeout":60.0,"claim":["edf33da2708c25756b72886f83f",1798686247.9459896,1798686307.9459896,"01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1/3","01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1",1],"settled_by":"edf33da2708c25756b72886f83f"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:b4','payout','SUCCEEDED',1,1,'4716f1796c483ae78e6591cd71976c83','v2:19cdea6f5bc00b8de26db1fa48edc412:270405c4c39e5ab6db5d46c4d7710e86','{"cents":100,"order_id":"b4"}','"b4"',NULL,NULL,NULL,'batched',1.79868624811601495738e+09,1.7986862481364927292e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1/4","timeout":60.0,"claim":["edf33da2708c25756b72886f840",1798686248.116015,1798686308.116015,"01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1/4","01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1",1],"settled_by":"edf33da2708c25756b72886f840"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('book:booked','book','SUCCEEDED',1,1,'d2fd96130fa9912283808a4b9f6258e6','v2:14f0d725e78b6911ae3ae5db5aa8df33:7701cc9b82ed4ed2955027969f2ea0b7','{"cents":100,"order_id":"booked"}','1',NULL,NULL,NULL,'batched',1.7986862482800052166e+09,1.79868624842601108546e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1","timeout":60.0,"claim":["tx-edf33da2708c25756b72886f841",1798686248.2800052,1798686308.2800052,"01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/1","01a2ca0e-0aa7-700d-bac0-2b04d64ccb57/2",1],"settled_by":"tx-edf33da2708c25756b72886f841"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:kept','pay','SUCCEEDED',1,1,'cd585226a492c8cce445caf29dff1d77','v2:a9c3add0a8d89e634d8068fcd4b14147:310ec42eec6ba22372337898b3cf3a2d','{"cents":100,"order_id":"kept"}','"kept cd585226a492c8cce445caf29dff1d77"',NULL,NULL,NULL,'saga_completed',1.7986862493990092278e+09,1.79868624944546341899e+09,3,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-0f17-79ba-9462-c4bdc8b80c15/1","timeout":60.0,"claim":["edf33da2708c25756b72886f842",1798686249.3990092,1798686309.3990092,"01a2ca0e-0f17-79ba-9462-c4bdc8b80c15/1","01a2ca0e-0f17-79ba-9462-c4bdc8b80c15/1",1],"settled_by":"edf33da2708c25756b72886f842"}',NULL,'{"undo":{"command":"pay.undo","holders":["01a2ca0e-0f17-79ba-9462-c4bdc8b80c15/1"],"kept":true}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:returned','pay','UNDONE',1,1,'0fed62a7c6b93770efd470057564b5d0','v2:33b278c26ea9429e4dd7c9ee2201e8a4:1c3f2737af8470f7203f7ce4a9f41279','{"cents":100,"order_id":"returned"}','"returned 0fed62a7c6b93770efd470057564b5d0"',NULL,'pay.undo:returned:1 reversed it',NULL,'saga_completed',1.7986862496729969979e+09,1.79868625034601688382e+09,6,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-0f17-79ba-9462-c4bdc8b80c15/1","timeout":60.0,"claim":["edf33da2708c25756b72886f843",1798686249.672997,1798686309.672997,"01a2ca0e-0f17-79ba-9462-c4bdc8b80c15/1","01a2ca0e-0f17-79ba-9462-c4bdc8b80c15/2",1],"settled_by":"edf33da2708c25756b72886f843"}',NULL,'{"undo":{"command":"pay.undo","released":["01a2ca0e-0f17-79ba-9462-c4bdc8b80c15/1","01a2ca0e-0f17-79ba-9462-c4bdc8b80c15/1/undo"],"unwanted_at":1798686250.0989854,"begun":true,"reversed":true}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay.undo:returned:1','pay.undo','SUCCEEDED',1,1,'4a02193e278629e21573b3ca8ebd7cd6','v2:4f53cda18c2baa0c0354bb5f9a3ecbe5','{"cents":100,"order_id":"returned"}
"returned 0fed62a7c6b93770efd470057564b5d0"','"returned 0fed62a7c6b93770efd470057564b5d0 refunded"',NULL,NULL,NULL,'saga_completed',1.79868625031000828741e+09,1.79868625032933473584e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["edf33da2708c25756b72886f844",1798686250.3100083,1798686310.3100083,"counterfoil.undo","",1],"settled_by":"edf33da2708c25756b72886f844","managed_by":"pay:returned"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:first','pay','SUCCEEDED',2,2,'3bc5117d5002eb73b36ac8da3730905d','v2:3d10121665b1b8dac32f46ee911dde13:15eba87b9804083555909bcbf9817e34','{"cents":100,"order_id":"first"}','"first 3bc5117d5002eb73b36ac8da3730905d"',NULL,NULL,NULL,'saga_failed',1.79868625089998698234e+09,1798686252.34389,7,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-1634-7a9c-a972-54e828f0fab9/2","timeout":60.0,"claim":["edf33da2708c25756b72886f84c",1798686252.2920132,1798686312.2920132,"01a2ca0e-1634-7a9c-a972-54e828f0fab9/2","01a2ca0e-1634-7a9c-a972-54e828f0fab9/9",1],"cause":"redo","chain":2,"redone":2,"settled_by":"edf33da2708c25756b72886f84c"}',NULL,'{"key_since":2,"undo":{"command":"pay.undo","holders":["01a2ca0e-1634-7a9c-a972-54e828f0fab9/2"],"kept":true,"former":["01a2ca0e-1634-7a9c-a972-54e828f0fab9/1"]}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:second','pay','UNDONE',1,1,'bdd442e792162ade7a9d25533e21510e','v2:d7a212dd94e81d7aa13794e24bc5ea95:3b968b88398dd890e710f89cbb141fc6','{"cents":100,"order_id":"second"}','"second bdd442e792162ade7a9d25533e21510e"',NULL,'pay.undo:second:1 reversed it',NULL,'saga_failed',1.79868625114001774788e+09,1.79868625192500638954e+09,5,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-1634-7a9c-a972-54e828f0fab9/1/0","timeout":60.0,"claim":["edf33da2708c25756b72886f846",1798686251.1400177,1798686311.1400177,"01a2ca0e-1634-7a9c-a972-54e828f0fab9/1/0","01a2ca0e-1634-7a9c-a972-54e828f0fab9/2",1],"settled_by":"edf33da2708c25756b72886f846"}',NULL,'{"undo":{"command":"pay.undo","released":["01a2ca0e-1634-7a9c-a972-54e828f0fab9/1/0"],"unwanted_at":1798686251.6669915,"begun":true,"reversed":true}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:third','pay','UNDONE',1,1,'5364c883bad6427ad51790c3fbe77cea','v2:347e14a03eea258e76d4551a62fb6b05:cc3d65718f8c89512ec3a674b157834f','{"cents":100,"order_id":"third"}','"third 5364c883bad6427ad51790c3fbe77cea"',NULL,'pay.undo:third:1 reversed it',NULL,'saga_failed',1.79868625114001774788e+09,1.79868625192500638954e+09,5,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-1634-7a9c-a972-54e828f0fab9/1/1","timeout":60.0,"claim":["edf33da2708c25756b72886f847",1798686251.1400177,1798686311.1400177,"01a2ca0e-1634-7a9c-a972-54e828f0fab9/1/1","01a2ca0e-1634-7a9c-a972-54e828f0fab9/2",1],"settled_by":"edf33da2708c25756b72886f847"}',NULL,'{"undo":{"command":"pay.undo","released":["01a2ca0e-1634-7a9c-a972-54e828f0fab9/1/1"],"unwanted_at":1798686251.6669915,"begun":true,"reversed":true}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:declined-pay','pay','UNDONE',1,1,'e37177fc3509830218cc169e2e066a65','v2:8038af04b7142abf5872b52238c6c59a:93e659b30239da2868e0b1fb2f5623ba','{"cents":100,"order_id":"declined-pay"}',NULL,'"TerminalFailure"
"the provider said so"',NULL,NULL,'saga_failed',1.79868625141798853866e+09,1.79868625158998513219e+09,3,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-1634-7a9c-a972-54e828f0fab9/1","timeout":60.0,"claim":["edf33da2708c25756b72886f848",1798686251.4179885,1798686311.4179885,"01a2ca0e-1634-7a9c-a972-54e828f0fab9/1","01a2ca0e-1634-7a9c-a972-54e828f0fab9/3",1]}',NULL,'{"undo":{"command":"pay.undo","released":["01a2ca0e-1634-7a9c-a972-54e828f0fab9/1"],"unwanted_at":1798686251.5899851}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay.undo:second:1','pay.undo','SUCCEEDED',1,1,'d0d08c8b7ccc7388e3e0f24df18e3f8a','v2:4f53cda18c2baa0c0354bb5f9a3ecbe5','{"cents":100,"order_id":"second"}
"second bdd442e792162ade7a9d25533e21510e"','"second bdd442e792162ade7a9d25533e21510e refunded"',NULL,NULL,NULL,'saga_failed',1.79868625189998149879e+09,1.79868625190890741348e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["edf33da2708c25756b72886f849",1798686251.8999815,1798686311.8999815,"counterfoil.undo","",1],"settled_by":"edf33da2708c25756b72886f849","managed_by":"pay:second"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay.undo:third:1','pay.undo','SUCCEEDED',1,1,'0b0cfc1ea27f493268eb4e91fd08b053','v2:4f53cda18c2baa0c0354bb5f9a3ecbe5','{"cents":100,"order_id":"third"}
"third 5364c883bad6427ad51790c3fbe77cea"','"third 5364c883bad6427ad51790c3fbe77cea refunded"',NULL,NULL,NULL,'saga_failed',1.79868625189998149879e+09,1.79868625190890741348e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["edf33da2708c25756b72886f84a",1798686251.8999815,1798686311.8999815,"counterfoil.undo","",1],"settled_by":"edf33da2708c25756b72886f84a","managed_by":"pay:third"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay.undo:first:1','pay.undo','SUCCEEDED',1,1,'14c56666da551eb6b8126e8beb443cb6','v2:4f53cda18c2baa0c0354bb5f9a3ecbe5','{"cents":100,"order_id":"first"}
"first 4333ca76291b085dece3449fb4c06f34"','"first 4333ca76291b085dece3449fb4c06f34 refunded"',NULL,NULL,NULL,'saga_failed',1.79868625212500548365e+09,1.79868625214040493967e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"counterfoil.undo","timeout":60.0,"claim":["edf33da2708c25756b72886f84b",1798686252.1250055,1798686312.1250055,"counterfoil.undo","",1],"settled_by":"edf33da2708c25756b72886f84b","managed_by":"pay:first"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:before-shipping','pay','SUCCEEDED',1,1,'4d9bdb9717068dc7bfa16a47b700cc5c','v2:ae819031c748fede92b5e15762e870a8:8d2330c59ffc02ceb9844b00c337df8c','{"cents":100,"order_id":"before-shipping"}','"before-shipping 4d9bdb9717068dc7bfa16a47b700cc5c"',NULL,NULL,NULL,'saga_held_back',1.79868625276101088521e+09,1.79868625277652764322e+09,25,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-1de3-74fe-bd25-efe4be352ed2/1","timeout":60.0,"claim":["edf33da2708c25756b72886f84d",1798686252.761011,1798686312.761011,"01a2ca0e-1de3-74fe-bd25-efe4be352ed2/1","01a2ca0e-1de3-74fe-bd25-efe4be352ed2/1",1],"settled_by":"edf33da2708c25756b72886f84d"}',1.79868627624334716796e+09,'{"undo":{"command":"pay.undo","released":["01a2ca0e-1de3-74fe-bd25-efe4be352ed2/1"],"blockers":[["charge:lost-shipping","01a2ca0e-1de3-74fe-bd25-efe4be352ed2/1"]],"unwanted_at":1798686254.2850018,"look_at":1798686276.2433472,"waits_for":"Its undo waits until it is known whether charge:lost-shipping was made, which has no undo. Run: counterfoil show charge:lost-shipping"}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:lost-shipping','charge','AMBIGUOUS',1,1,'f6d801993fa630718790d31acfeafa49','v2:cf989770068a8f94064c5d948cd96c9a:254bcb079089e50940ac3c5cfa01d9e4','{"cents":100,"order_id":"lost-shipping"}',NULL,'"TimeoutError"
"the provider said so"',NULL,NULL,'saga_held_back',1.79868625290001630783e+09,1.79868625292600679398e+09,3,'[["default","saga_held_back","01a2ca0e-1de3-74fe-bd25-efe4be352ed2/1","1:AMBIGUOUS"]]','{"namespace":"default","task_queue":"promises","step":"01a2ca0e-1de3-74fe-bd25-efe4be352ed2/1","timeout":60.0,"claim":["edf33da2708c25756b72886f84e",1798686252.9000163,1798686312.9000163,"01a2ca0e-1de3-74fe-bd25-efe4be352ed2/1","01a2ca0e-1de3-74fe-bd25-efe4be352ed2/2",1],"unknown":[1798686252.9000163,1798686312.9000163,1798686252.9260068,null,0,false]}',NULL,'{"undo":{"released":["01a2ca0e-1de3-74fe-bd25-efe4be352ed2/1"],"unwanted_at":1798686254.1340067,"look_at":1798686254.1340067}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('pay:lost-pay','pay','AMBIGUOUS',1,1,'e3967f5ac8d209ee02ab7a89906ae251','v2:04d359a3c03490491d01c09f4a743ff0:131adcbbc1a4ad886d861cda8246c2fa','{"cents":100,"order_id":"lost-pay"}',NULL,'"TimeoutError"
"the provider said so"',NULL,NULL,'saga_cancelled',1.79868625532301664349e+09,1.79868625542299604412e+09,3,'[["default","saga_cancelled","01a2ca0e-26d1-7dad-98d8-f27b2cf338dd/1","1:AMBIGUOUS"]]','{"namespace":"default","task_queue":"promises","step":"01a2ca0e-26d1-7dad-98d8-f27b2cf338dd/1","timeout":60.0,"claim":["edf33da2708c25756b72886f84f",1798686255.3230166,1798686315.3230166,"01a2ca0e-26d1-7dad-98d8-f27b2cf338dd/1","01a2ca0e-26d1-7dad-98d8-f27b2cf338dd/1",1],"unknown":[1798686255.3230166,1798686315.3230166,1798686255.422996,null,0,false]}',NULL,'{"undo":{"command":"pay.undo","released":["01a2ca0e-26d1-7dad-98d8-f27b2cf338dd/1"],"unwanted_at":1798686256.3609912,"look_at":1798686256.3609912}}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('transfer:observed','transfer','SUCCEEDED',1,1,'f572305b8afa4f841d544dc60c7a60ca','v2:cb3e9ba3e1aaa91b452b7bbada59f860:1657728463aa60eb66493fe772b1b810','{"cents":100,"order_id":"observed"}','"paid"',NULL,NULL,NULL,'accepted',1.79868625679699778562e+09,1.79868625711101746554e+09,4,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-2d7f-790b-a240-ea852ca9dbc1/1","timeout":60.0,"claim":["edf33da2708c25756b72886f850",1798686256.7969978,1798686316.7969978,"01a2ca0e-2d7f-790b-a240-ea852ca9dbc1/1","01a2ca0e-2d7f-790b-a240-ea852ca9dbc1/1",1],"settled_by":"evidence","may_finish_later":true}',NULL,'{"accepted_until":4952286256.869981,"observed":[["happened",1,null,"tr-observed","r3",true]]}',NULL,'tr-observed');
INSERT INTO "counterfoil_records" VALUES('transfer:open','transfer','ACCEPTED',1,1,'3e161c71b002c5d2243d4d12979f9361','v2:e4c03818af21f8da778bc8d1f0b7f642:4115bcbde99f8c30fe6060c909f8746a','{"cents":100,"order_id":"open"}',NULL,NULL,'the provider has accepted it, and has not finished it',NULL,'still_accepted',1.79868625779401516921e+09,1.79868625781099343305e+09,5,'[["default","still_accepted","01a2ca0e-30fe-7ea1-8c1a-6d802d9e864d/1","1:ACCEPTED"]]','{"namespace":"default","task_queue":"promises","step":"01a2ca0e-30fe-7ea1-8c1a-6d802d9e864d/1","timeout":60.0,"claim":["edf33da2708c25756b72886f852",1798686257.7940152,1798686317.7940152,"01a2ca0e-30fe-7ea1-8c1a-6d802d9e864d/1","01a2ca0e-30fe-7ea1-8c1a-6d802d9e864d/1",1],"unknown":[1798686257.7940152,1798686317.7940152,0.0,null,1,false],"rest_until":1798686264.3340187,"may_finish_later":true}',4.9522862578109931946e+09,'{"accepted_until":4952286257.810993}',NULL,'tr-open');
INSERT INTO "counterfoil_records" VALUES('transfer:before-its-call','transfer','SUCCEEDED',1,1,'c2e6c27956e9643343f27e2ec71a9683','',NULL,'"paid"',NULL,'the provider reported it before any caller asked for it',NULL,NULL,1.79868625816999387744e+09,1.79868625816999387744e+09,1,NULL,'{"settled_by":"evidence"}',NULL,'{"unclaimed":true,"observed":[["happened",1,null,null,null,true]]}',NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:paused','payout','SUCCEEDED',1,1,'f4a65272d3a23b947b656a70b1014e81','v2:fc2c7f2513831748581776def38c320d:1f8a88210ba18092e94e7d5482b43370','{"cents":100,"order_id":"paused"}','"paused f4a65272d3a23b947b656a70b1014e81"',NULL,NULL,NULL,'paused',1.79868626426901531221e+09,1.79868626431163907046e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-400a-7bfc-9a39-7612574b318f/1","timeout":60.0,"claim":["edf33da2708c25756b72886f858",1798686264.2690153,1798686324.2690153,"01a2ca0e-400a-7bfc-9a39-7612574b318f/1","01a2ca0e-400a-7bfc-9a39-7612574b318f/3",1],"settled_by":"edf33da2708c25756b72886f858"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:p0','payout','SUCCEEDED',1,1,'c773124daa7514ddf1aea6dcdd9b1f98','v2:8c0bcb5be180d0ed7968a36eac7d3645:d608a2b375c9696c04955ce9fb22ccfa','{"cents":100,"order_id":"p0"}','"p0"',NULL,NULL,NULL,'paused_many',1.79868626452501869199e+09,1.79868626453913807872e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-4267-792a-9564-75be66d79c99/1/0","timeout":60.0,"claim":["edf33da2708c25756b72886f859",1798686264.5250187,1798686324.5250187,"01a2ca0e-4267-792a-9564-75be66d79c99/1/0","01a2ca0e-4267-792a-9564-75be66d79c99/2",1],"settled_by":"edf33da2708c25756b72886f859"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:p1','payout','SUCCEEDED',1,1,'7d28c33bf3f1aada57e35f5120a43b4c','v2:0ea9f7cba87807ae6c49844548ed2018:761cd9cdb99e0290758450eec0bbcf7e','{"cents":100,"order_id":"p1"}','"p1"',NULL,NULL,NULL,'paused_many',1.79868626477599287036e+09,1.79868626478583526614e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-4267-792a-9564-75be66d79c99/1/1","timeout":60.0,"claim":["edf33da2708c25756b72886f85a",1798686264.7759929,1798686324.7759929,"01a2ca0e-4267-792a-9564-75be66d79c99/1/1","01a2ca0e-4267-792a-9564-75be66d79c99/3",1],"settled_by":"edf33da2708c25756b72886f85a"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('payout:p2','payout','SUCCEEDED',1,1,'d6943056d08adb2de4474cf458a409a8','v2:17a105cba2d2f7ea6871320fe72d5984:b95e0950c522bbe59245e351295f393a','{"cents":100,"order_id":"p2"}','"p2"',NULL,NULL,NULL,'paused_many',1.79868626477599287036e+09,1.79868626478583526614e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-4267-792a-9564-75be66d79c99/1/2","timeout":60.0,"claim":["edf33da2708c25756b72886f85b",1798686264.7759929,1798686324.7759929,"01a2ca0e-4267-792a-9564-75be66d79c99/1/2","01a2ca0e-4267-792a-9564-75be66d79c99/3",1],"settled_by":"edf33da2708c25756b72886f85b"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:tool','charge','SUCCEEDED',1,1,'9fe8969827a2c06900786f8495a04e8f','v2:ac6b9d8e7a6b0a92d0411adb0f25f1c3:24c8f08baee92a16abb8fd6b2665cba8','{"cents":100,"order_id":"tool"}','"tool 9fe8969827a2c06900786f8495a04e8f"',NULL,NULL,NULL,'tool_calls',1.79868626573100686078e+09,1.7986862657629921436e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-4eb2-7ba4-b454-55f1e99a1ea7/1","timeout":60.0,"claim":["edf33da2708c25756b72886f85c",1798686265.7310069,1798686325.7310069,"01a2ca0e-4eb2-7ba4-b454-55f1e99a1ea7/1","01a2ca0e-4eb2-7ba4-b454-55f1e99a1ea7/2",1],"settled_by":"edf33da2708c25756b72886f85c"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:approved','charge','SUCCEEDED',1,1,'7c0ae24cf6611e8be9845f448ad2de7f','v2:e188ad4d2d9e17e058ee5ce5bcb9ee5c:c75d4a457b178dc86cbe22df55fc9e84','{"cents":200,"order_id":"approved"}','"approved 7c0ae24cf6611e8be9845f448ad2de7f"',NULL,NULL,NULL,'tool_calls',1.79868626706501698493e+09,1.79868626707455897331e+09,2,NULL,'{"namespace":"default","task_queue":"promises","step":"01a2ca0e-4eb2-7ba4-b454-55f1e99a1ea7/1","timeout":60.0,"claim":["edf33da2708c25756b72886f85e",1798686267.065017,1798686327.065017,"01a2ca0e-4eb2-7ba4-b454-55f1e99a1ea7/1","01a2ca0e-4eb2-7ba4-b454-55f1e99a1ea7/10",1],"settled_by":"edf33da2708c25756b72886f85e"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:lost-tool','charge','AMBIGUOUS',1,1,'d53c53fc5318c0f8c3c02775f98fca25','v2:0a9b5ac6a7ebdf19703b4d7c5e5a204d:17d77299d4a52cc460082b11bb94a584','{"cents":100,"order_id":"lost-tool"}',NULL,'"TimeoutError"
"the provider said so"',NULL,NULL,'tool_calls',1.79868626743701243405e+09,1.79868626745902013774e+09,2,'[["default","tool_calls","01a2ca0e-4eb2-7ba4-b454-55f1e99a1ea7/1","1:AMBIGUOUS"]]','{"namespace":"default","task_queue":"promises","step":"01a2ca0e-4eb2-7ba4-b454-55f1e99a1ea7/1","timeout":60.0,"claim":["edf33da2708c25756b72886f85f",1798686267.4370124,1798686327.4370124,"01a2ca0e-4eb2-7ba4-b454-55f1e99a1ea7/1","01a2ca0e-4eb2-7ba4-b454-55f1e99a1ea7/12",1],"unknown":[1798686267.4370124,1798686327.4370124,1798686267.4590201,null,0,false]}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:no-workflow','charge','SUCCEEDED',1,1,'d6e39720c113fa7808da1e65992ec93b','v2:20a29b0c1c2655295e1eb52d1aee0ed2:4e0acfdb21f8b58442db0c2dbe01f9b6','{"cents":100,"order_id":"no-workflow"}','"no-workflow d6e39720c113fa7808da1e65992ec93b"',NULL,NULL,NULL,NULL,1.7986862699410021305e+09,1.79868626997111439704e+09,2,NULL,'{"namespace":"default","step":"effects/7e144aba1ec24715-0/0","timeout":60.0,"claim":["edf33da2708c25756b72886f860",1798686269.9410021,1798686329.9410021,"effects/7e144aba1ec24715-0/0","",1],"settled_by":"edf33da2708c25756b72886f860"}',NULL,NULL,NULL,NULL);
INSERT INTO "counterfoil_records" VALUES('charge:shadowed','charge','SUCCEEDED',1,1,'b20d7676a396953a9c7b39046763f172','v2:35fd1adf61295a85c148952628c24e37:ef8ef6171804ec9c6a848dd5cf10ad99','{"cents":100,"order_id":"shadowed"}','"shadowed b20d7676a396953a9c7b39046763f172"',NULL,NULL,NULL,'shadow',1.79868627107799053193e+09,1.79868627111299324034e+09,4,NULL,'{"namespace":"default","task_queue":"shadow","step":"01a2ca0e-6395-7d61-b103-fe44e3575211/1","timeout":60.0,"claim":["shadow-edf33da2708c25756b72886f861",1798686271.0779905,1798686331.0779905,"01a2ca0e-6395-7d61-b103-fe44e3575211/1","01a2ca0e-6395-7d61-b103-fe44e3575211/1",1],"settled_by":"shadow-edf33da2708c25756b72886f861"}',NULL,'{"shadow":{"tries":2,"made":2,"exposed":true}}',NULL,NULL);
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
INSERT INTO "counterfoil_settings" VALUES('log_id','02f42991fc79421a9ea2b7294556271d');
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
CREATE INDEX counterfoil_records_waited_for ON counterfoil_records (id) WHERE waiters IS NOT NULL;
CREATE INDEX counterfoil_findings_open ON counterfoil_findings (command, finding) WHERE dismissed_at IS NULL;
CREATE INDEX counterfoil_request_items_subject ON counterfoil_request_items (subject);
CREATE INDEX counterfoil_records_stopped ON counterfoil_records (state, command, updated_at) WHERE state IN ('AMBIGUOUS', 'DLQ', 'FAILED_RETRYABLE', 'USER_ACTION_REQUIRED');
CREATE INDEX counterfoil_records_flagged_age ON counterfoil_records (command, updated_at) WHERE (flag IS NOT NULL OR extra_flags IS NOT NULL);
COMMIT;
