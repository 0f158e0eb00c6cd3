# Every worker reports the whole store's gauges, so they are combined with max and never with sum.
# A counter first appears with its first event, which increase() misses: hence each `unless`.
groups:
  - name: counterfoil
    rules:
      - alert: CounterfoilRecordFlagged
        expr: |
          sum by (command, flag) (
            (counterfoil_flags_total unless counterfoil_flags_total offset 1h)
            or increase(counterfoil_flags_total[1h])
          ) > 0
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.command }} has a record flagged {{ $labels.flag }}"
          next_step: "counterfoil list --flagged"

      - alert: CounterfoilLedgerDisagrees
        expr: max by (command, finding) (counterfoil_findings_open{finding!="excluded"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: "The ledger of {{ $labels.command }} shows a write as {{ $labels.finding }}"
          next_step: "counterfoil findings"

      - alert: CounterfoilRecordParked
        expr: max by (command, state) (counterfoil_parked_oldest_age_seconds) > 900
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.command }} has been {{ $labels.state }} for over 15 minutes"
          next_step: "counterfoil list --state {{ $labels.state }}"

      - alert: CounterfoilManyRecordsParked
        expr: sum by (command) (max by (command, state) (counterfoil_parked_records)) > 100
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.command }} has over 100 parked records"
          next_step: "counterfoil stats"

      - alert: CounterfoilWriteRefused
        expr: |
          sum by (command) (
            (counterfoil_transitions_total{to="DLQ"} unless counterfoil_transitions_total offset 15m)
            or increase(counterfoil_transitions_total{to="DLQ"}[15m])
          ) > 0
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.command }} has a new record in DLQ"
          next_step: "counterfoil list --state DLQ"

      # A breaker holds nothing back for a moment after each cool-down: hence each max_over_time.
      - alert: CounterfoilBreakerOpen
        expr: max by (name) (max_over_time(counterfoil_gate_age_seconds{cause="breaker"}[2m])) > 300
        labels: { severity: page }
        annotations:
          summary: "The breaker of {{ $labels.name }} has held writes back for over 5 minutes"
          next_step: "Check the provider. For the time of the next trial: counterfoil stats"

      - alert: CounterfoilPaused
        expr: max by (name) (counterfoil_gate_age_seconds{cause="pause"}) > 3600
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.name }} has been paused for over an hour, and its writes wait"
          next_step: "counterfoil resume {{ $labels.name }}"

      - alert: CounterfoilAtLimit
        expr: |
          max by (name, cause) (
            max_over_time(counterfoil_gate_holding{cause!~"breaker|pause"}[2m])
          ) > 0
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.name }} has held writes back for 30 minutes: {{ $labels.cause }}"
          next_step: "counterfoil stats"

      - alert: CounterfoilStoreDown
        expr: min by (job, instance) (counterfoil_store_up) == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} cannot read the store, and sends nothing"
          next_step: "counterfoil doctor"

      - alert: CounterfoilStoreFaults
        expr: sum by (job, instance, reason) (increase(counterfoil_store_faults_total[2m])) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} keeps failing to use the store: {{ $labels.reason }}"
          next_step: "Read that worker's log, which names the record or the cause"

      - alert: CounterfoilSlowCommits
        expr: |
          histogram_quantile(
            0.99, sum by (le) (rate(counterfoil_store_commit_duration_seconds_bucket[5m]))
          ) > 1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "One commit in a hundred takes over a second"

      - alert: CounterfoilShardLagging
        expr: max by (shard) (counterfoil_shard_lag) > 1000
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Shard {{ $labels.shard }} is over 1,000 commands behind"

      - alert: CounterfoilShardStalled
        expr: max by (shard) (counterfoil_shard_oldest_age_seconds) > 60
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Shard {{ $labels.shard }} has work that has waited for over a minute"
          next_step: "Check that a worker of its task queue is up"

      - alert: CounterfoilLateDeliveries
        expr: |
          histogram_quantile(
            0.99, sum by (command, le) (rate(counterfoil_delivery_lateness_seconds_bucket[5m]))
          ) > 30
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "One delayed {{ $labels.command }} in a hundred is over 30 s late"
