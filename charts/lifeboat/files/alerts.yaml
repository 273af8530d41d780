# A plain Prometheus rule file. Each alert has an entry in docs/runbook.md.
groups:
  - name: lifeboat
    rules:
      # Notices are not being acted on.
      - alert: LifeboatNoLeader
        expr: absent(lifeboat_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of Lifeboat leads, so no notice is acted on.
      - alert: LifeboatWatchDown
        expr: min by (resource) (lifeboat_watch_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Lifeboat cannot watch {{ $labels.resource }}.
      - alert: LifeboatSourceDown
        # A standby tries each source only at start, so only the leader's word counts.
        expr: min by (source) (lifeboat_source_up and ignoring (source) lifeboat_leader == 1) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Lifeboat cannot receive from {{ $labels.source }}.
      - alert: LifeboatNoticesNotStored
        expr: sum by (source) (increase(lifeboat_notices_total{outcome="failed"}[3m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Lifeboat keeps failing to store notices from {{ $labels.source }}.
      - alert: LifeboatRequestsForbidden
        # No wait, since a Spot node is gone, and its retries with it, within two minutes.
        expr: sum(increase(lifeboat_requests_forbidden_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The API server has forbidden a write that Lifeboat needs.

      # Senders are not being served well.
      - alert: LifeboatNoticesRefused
        # A kind's series is born at its first message, which increase() does not see.
        expr: |
          count by (source) (
            increase(lifeboat_notices_total{outcome="refused"}[15m]) > 0
            or lifeboat_notices_total{outcome="refused"} > 0
              unless count_over_time(lifeboat_notices_total{outcome="refused"}[1h] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: Lifeboat has refused a message from {{ $labels.source }}.
      - alert: LifeboatNoticesLate
        expr: |
          sum by (source) (increase(lifeboat_message_age_seconds_sum[15m]))
          / sum by (source) (increase(lifeboat_message_age_seconds_count[15m])) > 30
        labels: {severity: warning}
        annotations:
          summary: Notices from {{ $labels.source }} take {{ $value | humanizeDuration }} on average to reach Lifeboat.
      - alert: LifeboatAnswersFailing
        expr: sum by (source) (increase(lifeboat_answer_failures_total[3m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Lifeboat keeps failing to answer senders on {{ $labels.source }}.
      - alert: LifeboatWebhooksLost
        expr: sum(increase(lifeboat_webhooks_total{outcome!="sent"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Lifeboat has given up on a webhook call.

      # A drain did not go well.
      - alert: LifeboatPodsLeft
        expr: sum(increase(lifeboat_pods_total{outcome="left"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Pods were left on a node that is drained or gone.
      - alert: LifeboatPodsDeleted
        expr: sum(increase(lifeboat_pods_total{outcome="deleted"}[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: Pods that could not be evicted were deleted at their last call.
      - alert: LifeboatDeadlineMissed
        # Prometheus 3 stores the bound as 0.0.
        expr: sum(increase(lifeboat_time_to_spare_seconds_bucket{le=~"0|0\\.0"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A node was Drained only after its deadline.

      # Something waits for a person.
      - alert: LifeboatDrainBlocked
        expr: max by (reason) (lifeboat_waiting_nodes{reason=~"Protection|Budget|Room|Uncordon|Replacement"}) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Drains have been waiting for {{ $labels.reason }} for 6 hours.
      - alert: LifeboatNodesHeldLong
        expr: max(lifeboat_nodes_held_long) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Lifeboat has held {{ $value }} node(s) cordoned for over 24 hours.
      - alert: LifeboatBreakerOpen
        expr: max(lifeboat_breaker_open) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: So many nodes show a signal that no signal starts a drain.
      - alert: LifeboatPaused
        expr: max(lifeboat_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Lifeboat has been paused for an hour.
