# For `promtool test rules`. Each case has a series that must fire and one that must not.
rule_files: [../../monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a counter's first event fires, so does a later one, and both clear
    interval: 1m
    input_series:
      - series: counterfoil_flags_total{command="pay", flag="possible-duplicate"}
        values: _x10 1x100 2x100
      - series: counterfoil_transitions_total{command="pay", from="DISPATCHING", to="DLQ"}
        values: _x10 1x100 2x100
      - series: counterfoil_transitions_total{command="mail", from="DISPATCHING", to="SUCCEEDED"}
        values: 1+1x200
    alert_rule_test:
      - { eval_time: 5m, alertname: CounterfoilRecordFlagged }
      - eval_time: 11m
        alertname: CounterfoilRecordFlagged
        exp_alerts: &flagged
          - exp_labels: { severity: page, command: pay, flag: possible-duplicate }
            exp_annotations:
              summary: pay has a record flagged possible-duplicate
              next_step: counterfoil list --flagged
      - { eval_time: 100m, alertname: CounterfoilRecordFlagged }
      - { eval_time: 115m, alertname: CounterfoilRecordFlagged, exp_alerts: *flagged }
      - eval_time: 11m
        alertname: CounterfoilWriteRefused
        exp_alerts: &refused
          - exp_labels: { severity: ticket, command: pay }
            exp_annotations:
              summary: pay has a new record in DLQ
              next_step: counterfoil list --state DLQ
      - { eval_time: 100m, alertname: CounterfoilWriteRefused }
      - { eval_time: 115m, alertname: CounterfoilWriteRefused, exp_alerts: *refused }

  - name: two workers that report one store are counted once
    interval: 1m
    input_series:
      - series: counterfoil_parked_records{instance="a", command="mail", state="AMBIGUOUS"}
        values: 60x20
      - series: counterfoil_parked_records{instance="b", command="mail", state="AMBIGUOUS"}
        values: 60x20
      - series: counterfoil_parked_records{instance="a", command="pay", state="AMBIGUOUS"}
        values: 60x20
      - series: counterfoil_parked_records{instance="a", command="pay", state="FAILED_RETRYABLE"}
        values: 60x20
      - series: counterfoil_parked_oldest_age_seconds{instance="a", command="pay", state="AMBIGUOUS"}
        values: 0+60x20
    alert_rule_test:
      - { eval_time: 4m, alertname: CounterfoilManyRecordsParked }
      - eval_time: 6m
        alertname: CounterfoilManyRecordsParked
        exp_alerts:
          - exp_labels: { severity: page, command: pay }
            exp_annotations:
              summary: pay has over 100 parked records
              next_step: counterfoil stats
      - { eval_time: 14m, alertname: CounterfoilRecordParked }
      - eval_time: 16m
        alertname: CounterfoilRecordParked
        exp_alerts:
          - exp_labels: { severity: ticket, command: pay, state: AMBIGUOUS }
            exp_annotations:
              summary: pay has been AMBIGUOUS for over 15 minutes
              next_step: counterfoil list --state AMBIGUOUS

  - name: a blip is quiet, and lasting trouble is not
    interval: 1m
    input_series:
      - series: counterfoil_store_up{job="worker", instance="a"}
        values: 1 0 1 1 0x10
      - series: counterfoil_shard_lag{shard="orders/0"}
        values: 0 5000 0 0 5000x10
      - series: counterfoil_shard_oldest_age_seconds{shard="orders/0"}
        values: 0 90 0 0 90+60x10
    alert_rule_test:
      - { eval_time: 1m, alertname: CounterfoilStoreDown }
      - { eval_time: 1m, alertname: CounterfoilShardLagging }
      - { eval_time: 1m, alertname: CounterfoilShardStalled }
      - eval_time: 10m
        alertname: CounterfoilStoreDown
        exp_alerts:
          - exp_labels: { severity: page, job: worker, instance: a }
            exp_annotations:
              summary: a cannot read the store, and sends nothing
              next_step: counterfoil doctor
      - eval_time: 10m
        alertname: CounterfoilShardLagging
        exp_alerts:
          - exp_labels: { severity: ticket, shard: orders/0 }
            exp_annotations:
              summary: Shard orders/0 is over 1,000 commands behind
      - eval_time: 10m
        alertname: CounterfoilShardStalled
        exp_alerts:
          - exp_labels: { severity: ticket, shard: orders/0 }
            exp_annotations:
              summary: Shard orders/0 has work that has waited for over a minute
              next_step: Check that a worker of its task queue is up

  - name: quick for twenty minutes, then slow
    interval: 1m
    input_series:
      - series: counterfoil_store_commit_duration_seconds_bucket{le="1.0"}
        values: 0+100x20 2000x20
      - series: counterfoil_store_commit_duration_seconds_bucket{le="2.5"}
        values: 0+100x41
      - series: counterfoil_store_commit_duration_seconds_bucket{le="+Inf"}
        values: 0+100x41
      - series: counterfoil_delivery_lateness_seconds_bucket{command="remind", le="30.0"}
        values: 0+100x20 2000x20
      - series: counterfoil_delivery_lateness_seconds_bucket{command="remind", le="60.0"}
        values: 0+100x41
      - series: counterfoil_delivery_lateness_seconds_bucket{command="remind", le="+Inf"}
        values: 0+100x41
    alert_rule_test:
      - { eval_time: 19m, alertname: CounterfoilSlowCommits }
      - { eval_time: 19m, alertname: CounterfoilLateDeliveries }
      - eval_time: 35m
        alertname: CounterfoilSlowCommits
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: One commit in a hundred takes over a second
      - eval_time: 35m
        alertname: CounterfoilLateDeliveries
        exp_alerts:
          - exp_labels: { severity: ticket, command: remind }
            exp_annotations:
              summary: One delayed remind in a hundred is over 30 s late

  - name: a finding fires until it is dealt with, and a pending row never does
    interval: 1m
    input_series:
      - series: counterfoil_findings_open{command="charge", finding="extra"}
        values: 2x5 0x10
      - series: counterfoil_findings_open{command="charge", finding="excluded"}
        values: 1x15
    alert_rule_test:
      - { eval_time: 10m, alertname: CounterfoilLedgerDisagrees }
      - eval_time: 2m
        alertname: CounterfoilLedgerDisagrees
        exp_alerts:
          - exp_labels: { severity: ticket, command: charge, finding: extra }
            exp_annotations:
              summary: The ledger of charge shows a write as extra
              next_step: counterfoil findings

  - name: faults that go on fire, and one short burst does not
    interval: 1m
    input_series:
      - series: counterfoil_store_faults_total{job="worker", instance="a", reason="locked"}
        values: 0+6x20
      - series: counterfoil_store_faults_total{job="worker", instance="a", reason="timeout"}
        values: 0x5 40x15
    alert_rule_test:
      - { eval_time: 4m, alertname: CounterfoilStoreFaults }
      - eval_time: 10m
        alertname: CounterfoilStoreFaults
        exp_alerts:
          - exp_labels: { severity: page, job: worker, instance: a, reason: locked }
            exp_annotations:
              summary: "a keeps failing to use the store: locked"
              next_step: Read that worker's log, which names the record or the cause

  - name: a long outage, pause or backlog fires, and a short one does not
    interval: 1m
    input_series:
      - series: counterfoil_gate_age_seconds{name="bank", cause="breaker"}
        values: 0+60x7 0 540+60x5 0x60
      - series: counterfoil_gate_age_seconds{name="mail", cause="breaker"}
        values: 0+60x3 0x70
      - series: counterfoil_gate_age_seconds{name="ship", cause="pause"}
        values: 0+60x70
      - series: counterfoil_gate_holding{name="ship", cause="pause"}
        values: 1x70
      - series: counterfoil_gate_holding{name="search", cause="rate"}
        values: 1x70
    alert_rule_test:
      - { eval_time: 4m, alertname: CounterfoilBreakerOpen }
      - eval_time: 8m
        alertname: CounterfoilBreakerOpen
        exp_alerts:
          - exp_labels: { severity: page, name: bank }
            exp_annotations:
              summary: The breaker of bank has held writes back for over 5 minutes
              next_step: "Check the provider. For the time of the next trial: counterfoil stats"
      - { eval_time: 20m, alertname: CounterfoilBreakerOpen }
      - { eval_time: 59m, alertname: CounterfoilPaused }
      - eval_time: 62m
        alertname: CounterfoilPaused
        exp_alerts:
          - exp_labels: { severity: ticket, name: ship }
            exp_annotations:
              summary: ship has been paused for over an hour, and its writes wait
              next_step: counterfoil resume ship
      - { eval_time: 29m, alertname: CounterfoilAtLimit }
      - eval_time: 31m
        alertname: CounterfoilAtLimit
        exp_alerts:
          - exp_labels: { severity: ticket, name: search, cause: rate }
            exp_annotations:
              summary: "search has held writes back for 30 minutes: rate"
              next_step: counterfoil stats
