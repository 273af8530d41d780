package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRowsAndSizesAreChosen(t *testing.T) {
	cases, err := choose([]string{"storm", "budget=3,4"})
	require.NoError(t, err)
	var sizes []int
	for _, c := range cases {
		sizes = append(sizes, c.size)
	}
	assert.Equal(t, []int{200, 1000, 3, 4}, sizes)

	for args, want := range map[string]int{"": 6, "small": len(rows), "all": 2 * len(rows), "all=2": len(rows)} {
		cases, err := choose(strings.Fields(args))
		require.NoError(t, err)
		assert.Len(t, cases, want, args)
	}
	for arg, says := range map[string]string{"strom": `no row "strom"`, "storm=0": `size "0"`, "storm=1k": `size "1k"`} {
		_, err := choose([]string{arg})
		assert.ErrorContains(t, err, says)
	}
}

func TestTheTableShowsMediansAndCountsLateRuns(t *testing.T) {
	var measured results
	for who, values := range map[contender][]float64{limit: {2, 9, 1}, lifeboat: {tooLate, 3, 2.5}, tunedPeer: {tooLate, 40, tooLate}} {
		for _, value := range values {
			measured.add(lastSIGTERM, seconds, who, value)
		}
	}
	var out strings.Builder
	table{&out, []contender{limit, lifeboat, tunedPeer}}.print("A storm", measured)
	assert.Equal(t, "| A storm | last SIGTERM | 2.000s | 3.000s | too late | 1.50x | |", strings.Join(strings.Fields(out.String()), " "))
}
