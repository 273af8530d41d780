package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// row is one thing to measure.
type row struct {
	name string
	// title has a place for the size.
	title        string
	small, large int
	// compared rows are also run by the limit and the peer.
	compared bool
	measure  func(t *trial, size int)
}

const headline = "one-node=30 storm=200,1000 budget=8 large=5000 large-3x=5000"

var rows = []row{
	{"one-node", "One node of %v pods", 30, 100, true, oneNode},
	{"storm", "%v nodes of 20 pods at once", 200, 1000, true, storm},
	{"budget", "%v replicas under a budget of one", 8, 32, true, underABudget},
	{"large", "One node among %v of 10 pods", 500, 5000, true, amongMany(10)},
	{"large-3x", "One node among %v of 30 pods", 500, 5000, true, amongMany(30)},
	{"moved-twice", "%v nodes at once, real scheduler", 10, 100, true, movedTwice},
	{"budgets", "%v budgets, one pod of each", 50, 500, true, manyBudgets},
	{"foreign", "Behind %v foreign state changes", 1000, 10000, true, behind(foreignStateChange)},
	{"foreign-spot", "Behind %v foreign Spot warnings", 1000, 10000, true, behind(foreignSpot)},
	{"sources", "%v nodes of 20 pods, by each source", 1, 50, false, bySource},
	{"selector", "One selector over %v nodes", 100, 1000, false, bySelector},
	{"admission", "A voluntary drain among %v nodes", 500, 5000, false, admission},
	{"forced-first", "Forced, with %v voluntary waiting", 100, 1000, false, forcedFirst},
	{"breaker", "A condition on all %v nodes", 100, 1000, false, breaker},
	{"signals", "A condition on %v nodes, no breaker", 100, 1000, false, signalEverywhere},
	{"start-up", "Start-up among %v nodes", 100, 5000, false, startUp},
	{"commands", "Commands among %v nodes", 100, 5000, false, commands},
	{"surge", "A Deployment of %v, by surge", 1, 8, false, withAndWithoutSurge},
	{"outage", "After %vs without NATS", 10, 660, false, natsOutage},
	{"churn", "%v drains with node churn", 1000, 10000, false, churn},
}

// benchCase is a row at one size.
type benchCase struct {
	row  *row
	size int
}

func (c benchCase) title() string { return fmt.Sprintf(c.row.title, c.size) }

// choose reads the rows and sizes on the command line.
func choose(args []string) (cases []benchCase, err error) {
	if len(args) == 0 {
		args = strings.Fields(headline)
	}
	for _, arg := range args {
		name, list, _ := strings.Cut(arg, "=")
		sizes, err := parseSizes(list)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", arg, err)
		}
		before := len(cases)
		for i := range rows {
			if r := &rows[i]; slices.Contains([]string{r.name, "all", "small"}, name) {
				cases = append(cases, r.at(sizes, name == "small")...)
			}
		}
		if len(cases) == before {
			return nil, fmt.Errorf("there is no row %q; --help lists them", name)
		}
	}
	return cases, nil
}

func (r *row) at(sizes []int, onlySmall bool) (cases []benchCase) {
	switch {
	case sizes != nil:
	case onlySmall:
		sizes = []int{r.small}
	default:
		sizes = []int{r.small, r.large}
	}
	for _, size := range sizes {
		cases = append(cases, benchCase{r, size})
	}
	return cases
}

func parseSizes(list string) (sizes []int, err error) {
	if list == "" {
		return nil, nil
	}
	for text := range strings.SplitSeq(list, ",") {
		size, err := strconv.Atoi(text)
		if err != nil || size < 1 {
			return nil, fmt.Errorf("the size %q is not a whole number from 1", text)
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}
