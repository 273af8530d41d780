// Package metrics defines what Lifeboat exports to Prometheus. Every label takes its values from a fixed set.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// What the sources bring.
var (
	Notices = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "lifeboat_notices_total", Help: "Messages received, by source, kind and outcome.",
	}, []string{"source", "kind", "outcome"})
	MessageAge = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "lifeboat_message_age_seconds", Help: "Time from a new notice being sent to its being stored.",
		Buckets: []float64{0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 600},
	}, []string{"source"})
	SourceUp = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "lifeboat_source_up", Help: "1 if the source's service last answered well.",
	}, []string{"source"})
	AnswerFailures = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "lifeboat_answer_failures_total", Help: "Failed attempts to publish a status or to keep or complete a lifecycle hook.",
	}, []string{"source"})
	BreakerOpen = promauto.NewGauge(prometheus.GaugeOpts{
		Name: "lifeboat_breaker_open", Help: "1 while more than conditions.maxUnhealthy of the nodes show a signal.",
	})
)

// What the drains do. The label path is forced or voluntary.
var (
	TimeToCordon = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "lifeboat_notice_to_cordon_seconds", Help: "Time from a notice, or its notBefore, to the cordon.",
		Buckets: []float64{0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 120, 600, 3600, 21600},
	}, []string{"path"})
	DrainTime = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "lifeboat_drain_seconds", Help: "Time from the cordon to Drained.",
		Buckets: []float64{1, 2, 5, 10, 30, 60, 120, 300, 900, 3600, 21600},
	}, []string{"path"})
	TimeToSpare = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: "lifeboat_time_to_spare_seconds", Help: "Time left until the deadline when a node was Drained; below zero if it was late.",
		Buckets: []float64{0, 5, 15, 30, 60, 90, 120, 600, 3600},
	})
	Pods = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "lifeboat_pods_total", Help: "Pods by outcome: evicted, deleted at last call, or left on a node that is drained or gone.",
	}, []string{"outcome"})
	Interruptions = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "lifeboat_interruptions", Help: "Interruptions by phase, without the archived ones. Only the leader reports it.",
	}, []string{"phase"})
	WaitingNodes = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "lifeboat_waiting_nodes", Help: "Nodes with an unfinished drain, by what it waits for. Only the leader reports it.",
	}, []string{"reason"})
	LongestHold = promauto.NewGauge(prometheus.GaugeOpts{
		Name: "lifeboat_longest_hold_seconds", Help: "How long the node that Lifeboat has held cordoned for longest has been so.",
	})
	HeldForLong = promauto.NewGauge(prometheus.GaugeOpts{
		Name: "lifeboat_nodes_held_long", Help: "Nodes that Lifeboat has held cordoned for over 24 hours.",
	})
)

// How the replica is.
var (
	Leader = promauto.NewGauge(prometheus.GaugeOpts{
		Name: "lifeboat_leader", Help: "1 on the replica that holds the lease.",
	})
	Paused = promauto.NewGauge(prometheus.GaugeOpts{
		Name: "lifeboat_paused", Help: "1 between lifeboat pause and lifeboat resume.",
	})
	WatchUp = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "lifeboat_watch_up", Help: "1 if the API server last let the replica watch this resource; 0 for an outage, a missing right or a missing CRD.",
	}, []string{"resource"})
	Forbidden = promauto.NewCounter(prometheus.CounterOpts{
		Name: "lifeboat_requests_forbidden_total", Help: "Writes that the API server forbade: a right is missing, or an admission policy is in the way.",
	})
	Webhooks = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "lifeboat_webhooks_total", Help: "Webhook calls by outcome: sent, failed after every retry, or dropped from a full queue.",
	}, []string{"outcome"})
)

// Init creates the series whose labels are known, since increase() cannot see one that is born at 1.
func Init() {
	for _, outcome := range []string{"evicted", "deleted", "left"} {
		Pods.WithLabelValues(outcome)
	}
	for _, outcome := range []string{"sent", "failed", "dropped"} {
		Webhooks.WithLabelValues(outcome)
	}
	for _, path := range []string{"forced", "voluntary"} {
		TimeToCordon.WithLabelValues(path)
		DrainTime.WithLabelValues(path)
	}
}

// InitSource is Init for one source.
func InitSource(name string) {
	MessageAge.WithLabelValues(name)
	AnswerFailures.WithLabelValues(name)
}

// Bool is a gauge's value for yes or no.
func Bool(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
