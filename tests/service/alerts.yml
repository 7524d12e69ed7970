# For `promtool test rules`. Each alert must fire when it should, and be quiet otherwise.

rule_files: [../../packaging/prometheus/alerts.yml]

tests:
  - name: a first conflict, also one from before the first scrape
    interval: 1m
    input_series:
      - {series: 'quorate_conflicts_total{instance="a"}', values: '0x14 1x30'}
      - {series: 'quorate_conflicts_total{instance="b"}', values: '_x15 1x30'}
    alert_rule_test:
      - {alertname: QuorateConflict, eval_time: 14m, exp_alerts: []}
      - {alertname: QuorateConflict, eval_time: 40m, exp_alerts: []}
      - alertname: QuorateConflict
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: More weight than is tolerated has misbehaved. Stop acting on the tasks that the feed names.
          - exp_labels: {severity: critical, instance: b}
            exp_annotations:
              summary: More weight than is tolerated has misbehaved. Stop acting on the tasks that the feed names.

  - name: a first equivocation, also one from before the first scrape
    interval: 1m
    input_series:
      - {series: 'quorate_equivocations_total{instance="a"}', values: '0x14 1x30'}
      - {series: 'quorate_equivocations_total{instance="b"}', values: '_x15 1x30'}
    alert_rule_test:
      - {alertname: QuorateEquivocation, eval_time: 14m, exp_alerts: []}
      - {alertname: QuorateEquivocation, eval_time: 40m, exp_alerts: []}
      - alertname: QuorateEquivocation
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: A validator voted for two rival statements. It is faulty, or runs twice.
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: A validator voted for two rival statements. It is faulty, or runs twice.

  - name: either sign of relaying, and no other verdict
    interval: 1m
    input_series:
      - {series: 'quorate_verdicts_total{instance="a",reason="relay-quorum"}', values: '0x4 1x5'}
      - {series: 'quorate_verdicts_total{instance="b",reason="closure-below-quorum"}', values: '0x4 1x5'}
      - {series: 'quorate_verdicts_total{instance="c",reason="no-quorum"}', values: '0+9x10'}
    alert_rule_test:
      - {alertname: QuorateRelayedQuorum, eval_time: 4m, exp_alerts: []}
      - alertname: QuorateRelayedQuorum
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Validators countersign instead of checking.
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: Validators countersign instead of checking.

  - name: one message without the seal
    interval: 1m
    input_series:
      - {series: 'quorate_nats_bad_seals_total{instance="a"}', values: '0x4 1x5'}
    alert_rule_test:
      - {alertname: QuorateBadSeals, eval_time: 4m, exp_alerts: []}
      - alertname: QuorateBadSeals
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Something other than the cluster writes to its streams.

  - name: a process that stays down, and no other job
    interval: 1m
    input_series:
      - {series: 'up{job="quorate",instance="a"}', values: '1 0 1 0x5'}
      - {series: 'up{job="other",instance="b"}', values: '0x8'}
    alert_rule_test:
      - {alertname: QuorateDown, eval_time: 1m, exp_alerts: []}
      - alertname: QuorateDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: quorate, instance: a}
            exp_annotations:
              summary: A server or a worker cannot be scraped.

  - name: one certificate of an unknown epoch
    interval: 1m
    input_series:
      - {series: 'quorate_verdicts_total{instance="a",reason="unknown-epoch"}', values: '0x4 1x5'}
    alert_rule_test:
      - {alertname: QuorateUnknownEpoch, eval_time: 4m, exp_alerts: []}
      - alertname: QuorateUnknownEpoch
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Certificates name an epoch whose set is not held. The log says whether a handover names it.

  - name: a refusal for load, and no other status
    interval: 1m
    input_series:
      - {series: 'quorate_http_requests_total{instance="a",status="429"}', values: '0x4 1x5'}
      - {series: 'quorate_http_requests_total{instance="a",status="200"}', values: '0+9x10'}
    alert_rule_test:
      - {alertname: QuorateOverloaded, eval_time: 4m, exp_alerts: []}
      - alertname: QuorateOverloaded
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Requests are refused. There is too little capacity, or a flood.

  - name: more than a moment without NATS
    interval: 1m
    input_series:
      - {series: 'quorate_nats_unreachable{instance="a"}', values: '0 1 0 1x5'}
    alert_rule_test:
      - {alertname: QuorateNatsUnreachable, eval_time: 1m, exp_alerts: []}
      - alertname: QuorateNatsUnreachable
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: JetStream does not answer this process.

  - name: a backlog that stands still, and neither a busy nor an idle process
    interval: 1m
    input_series:
      - {series: 'quorate_nats_backlog{instance="a"}', values: '0x4 3x6'}
      - {series: 'quorate_nats_position{instance="a"}', values: '7x11'}
      - {series: 'quorate_nats_backlog{instance="b"}', values: '3x11'}
      - {series: 'quorate_nats_position{instance="b"}', values: '0+50x11'}
    alert_rule_test:
      - {alertname: QuorateStalled, eval_time: 4m, exp_alerts: []}
      - alertname: QuorateStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: Submissions wait and none is finished. Check that a worker runs.

  - name: a growing backlog, and not a steady one
    interval: 1m
    input_series:
      - {series: 'quorate_nats_backlog{instance="a"}', values: '1+5x30'}
      - {series: 'quorate_nats_backlog{instance="b"}', values: '4x30'}
    alert_rule_test:
      - {alertname: QuorateFallingBehind, eval_time: 10m, exp_alerts: []}
      - alertname: QuorateFallingBehind
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: The backlog keeps growing. Add workers.
