package rig

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Metrics maps each series, written as Prometheus exposes it, to its value.
type Metrics map[string]float64

// Metrics scrapes the replica.
func (r *Replica) Metrics() Metrics {
	r.t.Helper()
	page, code := r.Get("/metrics")
	if code != http.StatusOK {
		r.t.Fatalf("/metrics answered %d: %s", code, page)
	}
	return parseMetrics(page)
}

func parseMetrics(page string) Metrics {
	metrics := Metrics{}
	for line := range strings.Lines(page) {
		if split := strings.LastIndexByte(line, ' '); split > 0 && line[0] != '#' {
			metrics[line[:split]], _ = strconv.ParseFloat(strings.TrimSpace(line[split:]), 64)
		}
	}
	return metrics
}

// Sum adds up the series of a name that have all the labels, each given as key=value.
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
	for series, value := range m {
		seriesName, rest, _ := strings.Cut(series, "{")
		lacks := func(label string) bool {
			key, want, _ := strings.Cut(label, "=")
			return !strings.Contains(","+rest, ","+key+"="+strconv.Quote(want))
		}
		if seriesName == name && !slices.ContainsFunc(labels, lacks) {
			sum += value
		}
	}
	return sum
}

// Metric is Sum of a new scrape.
func (r *Replica) Metric(name string, labels ...string) float64 {
	r.t.Helper()
	return r.Metrics().Sum(name, labels...)
}

// Shows is the condition that Metric has a value.
func (r *Replica) Shows(value float64, name string, labels ...string) func() bool {
	return func() bool { return r.Metric(name, labels...) == value }
}

// Leads reports whether the replica answers, and says that it holds the lease.
func (r *Replica) Leads() bool {
	page, _ := r.Get("/metrics")
	return parseMetrics(page).Sum("lifeboat_leader") == 1
}
