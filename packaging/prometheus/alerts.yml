# Prometheus alerts for Quorate's servers and workers, scraped under the job name `quorate`.

groups:
  - name: quorate-safety
    rules:
      # Here and in the next rule, the second half catches an event from before a process's first scrape.
      - alert: QuorateConflict
        expr: >
          increase(quorate_conflicts_total[10m]) > 0
          or (quorate_conflicts_total > 0 unless quorate_conflicts_total offset 10m)
        labels: {severity: critical}
        annotations:
          summary: More weight than is tolerated has misbehaved. Stop acting on the tasks that the feed names.

      - alert: QuorateEquivocation
        expr: >
          increase(quorate_equivocations_total[10m]) > 0
          or (quorate_equivocations_total > 0 unless quorate_equivocations_total offset 10m)
        labels: {severity: warning}
        annotations:
          summary: A validator voted for two rival statements. It is faulty, or runs twice.

      - alert: QuorateRelayedQuorum
        expr: sum without (verdict, reason) (increase(quorate_verdicts_total{reason=~"relay-quorum|closure-below-quorum"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Validators countersign instead of checking.

      - alert: QuorateBadSeals
        expr: increase(quorate_nats_bad_seals_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Something other than the cluster writes to its streams.

  - name: quorate-service
    rules:
      - alert: QuorateDown
        expr: up{job="quorate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A server or a worker cannot be scraped.

      - alert: QuorateUnknownEpoch
        expr: sum without (verdict, reason) (increase(quorate_verdicts_total{reason="unknown-epoch"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Certificates name an epoch whose set is not held. The log says whether a handover names it.

      - alert: QuorateOverloaded
        expr: sum without (route, status) (increase(quorate_http_requests_total{status="429"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Requests are refused. There is too little capacity, or a flood.

      - alert: QuorateNatsUnreachable
        expr: quorate_nats_unreachable == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: JetStream does not answer this process.

      - alert: QuorateStalled
        expr: quorate_nats_backlog > 0 and changes(quorate_nats_position[2m]) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Submissions wait and none is finished. Check that a worker runs.

      - alert: QuorateFallingBehind
        expr: deriv(quorate_nats_backlog[10m]) > 0 and min_over_time(quorate_nats_backlog[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The backlog keeps growing. Add workers.
