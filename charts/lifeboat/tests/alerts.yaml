# promtool test rules charts/lifeboat/tests/alerts.yaml
# Samples are a minute apart. Each alert is shown firing, and quiet in the case that looks most like it.
rule_files: [../files/alerts.yaml]
tests:
  - name: a change of leader is quiet, and a lasting lack of one is not
    interval: 1m
    input_series:
      - {series: 'lifeboat_leader{pod="a"}', values: 1 1 0+0x10}
      - {series: 'lifeboat_leader{pod="b"}', values: 0 0 0 1 1 1 0+0x6}
    alert_rule_test:
      - {alertname: LifeboatNoLeader, eval_time: 4m}
      - alertname: LifeboatNoLeader
        eval_time: 8m
        exp_alerts: &noLeader
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica of Lifeboat leads, so no notice is acted on."}

  - name: no replica at all is no leader
    interval: 1m
    alert_rule_test:
      - {alertname: LifeboatNoLeader, eval_time: 2m, exp_alerts: *noLeader}

  - name: a watch that stays down on any replica
    interval: 1m
    input_series:
      - {series: 'lifeboat_watch_up{pod="a", resource="nodes"}', values: 1 1 1 0}
      - {series: 'lifeboat_watch_up{pod="a", resource="interruptions"}', values: 1 1 1 1}
      - {series: 'lifeboat_watch_up{pod="b", resource="interruptions"}', values: 0 0 0 0}
    alert_rule_test:
      - alertname: LifeboatWatchDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, resource: interruptions}
            exp_annotations: {summary: Lifeboat cannot watch interruptions.}

  - name: a source is down only if the leader says so
    interval: 1m
    input_series:
      - {series: 'lifeboat_leader{pod="a"}', values: 1+0x3}
      - {series: 'lifeboat_leader{pod="b"}', values: 0+0x3}
      - {series: 'lifeboat_source_up{pod="a", source="sqs"}', values: 0+0x3}
      - {series: 'lifeboat_source_up{pod="b", source="sqs"}', values: 1+0x3}
      - {series: 'lifeboat_source_up{pod="a", source="nats"}', values: 1+0x3}
      - {series: 'lifeboat_source_up{pod="b", source="nats"}', values: 0+0x3}
    alert_rule_test:
      - alertname: LifeboatSourceDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, source: sqs}
            exp_annotations: {summary: Lifeboat cannot receive from sqs.}

  - name: failures that go on fire, and one that a retry mends does not
    interval: 1m
    input_series:
      - {series: 'lifeboat_notices_total{source="sqs", outcome="failed"}', values: 0+12x8}
      - {series: 'lifeboat_notices_total{source="nats", outcome="failed"}', values: 0 1+0x7}
      - {series: 'lifeboat_answer_failures_total{source="nats"}', values: 0+30x8}
      - {series: 'lifeboat_answer_failures_total{source="sqs"}', values: 0 1+0x7}
    alert_rule_test:
      - alertname: LifeboatNoticesNotStored
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, source: sqs}
            exp_annotations: {summary: Lifeboat keeps failing to store notices from sqs.}
      - alertname: LifeboatAnswersFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, source: nats}
            exp_annotations: {summary: Lifeboat keeps failing to answer senders on nats.}

  - name: a short burst of forbidden writes
    interval: 1m
    input_series:
      - {series: lifeboat_requests_forbidden_total, values: 0 0 40+0x20}
    alert_rule_test:
      - {alertname: LifeboatRequestsForbidden, eval_time: 1m}
      - alertname: LifeboatRequestsForbidden
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: The API server has forbidden a write that Lifeboat needs.}

  - name: the first refusal fires as a later one does, and a missed scrape does not
    interval: 1m
    input_series:
      - {series: 'lifeboat_notices_total{source="nats", outcome="refused"}', values: _ 1+0x18 stale 1+0x18 2+0x5}
      - {series: 'lifeboat_notices_total{source="sqs", outcome="unknown"}', values: 1+5x45}
    alert_rule_test:
      - alertname: LifeboatNoticesRefused
        eval_time: 1m
        exp_alerts: &refused
          - exp_labels: {severity: warning, source: nats}
            exp_annotations: {summary: Lifeboat has refused a message from nats.}
      - {alertname: LifeboatNoticesRefused, eval_time: 35m}
      - {alertname: LifeboatNoticesRefused, eval_time: 41m, exp_alerts: *refused}

  - name: a slow source fires, and a quick or silent one does not
    interval: 1m
    input_series:
      - {series: 'lifeboat_message_age_seconds_sum{source="sqs"}', values: 0 0 90}
      - {series: 'lifeboat_message_age_seconds_count{source="sqs"}', values: 0 0 2}
      - {series: 'lifeboat_message_age_seconds_sum{source="nats"}', values: 0 0 90}
      - {series: 'lifeboat_message_age_seconds_count{source="nats"}', values: 0 0 900}
    alert_rule_test:
      - {alertname: LifeboatNoticesLate, eval_time: 1m}
      - alertname: LifeboatNoticesLate
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, source: sqs}
            exp_annotations: {summary: Notices from sqs take 45s on average to reach Lifeboat.}

  - name: a clean drain is quiet, and one that harms fires for 15 minutes
    interval: 1m
    input_series:
      - {series: 'lifeboat_pods_total{outcome="evicted"}', values: 0 30+0x20}
      - {series: 'lifeboat_pods_total{outcome="deleted"}', values: 0 0 1+0x20}
      - {series: 'lifeboat_pods_total{outcome="left"}', values: 0 0 1+0x20}
      - {series: 'lifeboat_webhooks_total{outcome="sent"}', values: 0 2+0x20}
      - {series: 'lifeboat_webhooks_total{outcome="dropped"}', values: 0 0 1+0x20}
      - {series: 'lifeboat_time_to_spare_seconds_bucket{le="90"}', values: 0 1 2+0x20}
      - {series: 'lifeboat_time_to_spare_seconds_bucket{le="0"}', values: 0 0 1+0x20}
    alert_rule_test:
      - {alertname: LifeboatPodsLeft, eval_time: 1m}
      - {alertname: LifeboatPodsDeleted, eval_time: 1m}
      - {alertname: LifeboatWebhooksLost, eval_time: 1m}
      - {alertname: LifeboatDeadlineMissed, eval_time: 1m}
      - alertname: LifeboatPodsLeft
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Pods were left on a node that is drained or gone.}
      - alertname: LifeboatPodsDeleted
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: Pods that could not be evicted were deleted at their last call.}
      - alertname: LifeboatWebhooksLost
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Lifeboat has given up on a webhook call.}
      - alertname: LifeboatDeadlineMissed
        eval_time: 2m
        exp_alerts: &missed
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A node was Drained only after its deadline.}
      - {alertname: LifeboatPodsLeft, eval_time: 18m}

  - name: a missed deadline as Prometheus 3 stores it
    interval: 1m
    input_series:
      - {series: 'lifeboat_time_to_spare_seconds_bucket{le="0.0"}', values: 0 1}
    alert_rule_test:
      - {alertname: LifeboatDeadlineMissed, eval_time: 1m, exp_alerts: *missed}

  - name: a long wait fires only if someone has to clear it
    interval: 1m
    input_series:
      - {series: 'lifeboat_waiting_nodes{reason="Budget"}', values: 1+0x360}
      - {series: 'lifeboat_waiting_nodes{reason="Window"}', values: 9+0x360}
    alert_rule_test:
      - {alertname: LifeboatDrainBlocked, eval_time: 5h}
      - alertname: LifeboatDrainBlocked
        eval_time: 6h
        exp_alerts:
          - exp_labels: {severity: warning, reason: Budget}
            exp_annotations: {summary: Drains have been waiting for Budget for 6 hours.}

  - name: a hold, an open breaker and a pause fire once they last
    interval: 1m
    input_series:
      - {series: 'lifeboat_nodes_held_long{pod="a"}', values: 2+0x60}
      - {series: 'lifeboat_nodes_held_long{pod="b"}', values: 0+0x60}
      - {series: lifeboat_breaker_open, values: 1+0x60}
      - {series: lifeboat_paused, values: 1+0x60}
    alert_rule_test:
      - {alertname: LifeboatNodesHeldLong, eval_time: 4m}
      - {alertname: LifeboatBreakerOpen, eval_time: 4m}
      - {alertname: LifeboatPaused, eval_time: 59m}
      - alertname: LifeboatNodesHeldLong
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Lifeboat has held 2 node(s) cordoned for over 24 hours.}
      - alertname: LifeboatBreakerOpen
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: So many nodes show a signal that no signal starts a drain.}
      - alertname: LifeboatPaused
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Lifeboat has been paused for an hour.}
