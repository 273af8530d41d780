package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/lifeboat/lifeboat/test/rig"
)

// unit is the format of a figure.
type unit string

const (
	seconds unit = "%.3fs"
	mib     unit = "%.0f MiB"
	count   unit = "%.0f"
	each    unit = "%.2f"
	times   unit = "%.2fx"
)

// figure is a line of the table, with the value of every run.
type figure struct {
	name   string
	unit   unit
	values map[contender][]float64
}

type results []*figure

func (r *results) add(name string, u unit, who contender, value float64) {
	i := slices.IndexFunc(*r, func(f *figure) bool { return f.name == name })
	if i < 0 {
		i, *r = len(*r), append(*r, &figure{name, u, map[contender][]float64{}})
	}
	(*r)[i].values[who] = append((*r)[i].values[who], value)
}

// median takes the worse of two middle values, so that it is always one that was measured.
func median[V cmp.Ordered](values []V) V { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (f *figure) cell(who contender) string {
	values := f.values[who]
	switch {
	case len(values) == 0:
		return ""
	case median(values) == tooLate:
		return "too late"
	}
	return fmt.Sprintf(string(f.unit), median(values))
}

// ratio divides one contender's time by another's.
func (f *figure) ratio(of, to contender) string {
	a, b := f.values[of], f.values[to]
	if f.unit != seconds || len(a) == 0 || len(b) == 0 || max(median(a), median(b)) == tooLate {
		return ""
	}
	return fmt.Sprintf(string(times), median(a)/median(b))
}

// table is Markdown, in columns of fixed width so that each row can be printed as soon as it is measured.
type table struct {
	out     io.Writer
	columns []contender
}

const titleWidth, figureWidth = 38, 36

// ratios lists the comparisons whose two columns are measured.
func (t table) ratios() [][2]contender {
	return slices.DeleteFunc([][2]contender{{lifeboat, limit}, {tunedPeer, lifeboat}}, func(pair [2]contender) bool {
		return !slices.Contains(t.columns, pair[0]) || !slices.Contains(t.columns, pair[1])
	})
}

func (t table) heads() (heads []string) {
	for _, who := range t.columns {
		heads = append(heads, fmt.Sprintf("%9s", who))
	}
	for _, pair := range t.ratios() {
		heads = append(heads, fmt.Sprintf("%s / %s", pair[0], pair[1]))
	}
	return heads
}

func (t table) printHead() {
	t.printLine("Measurement", "Figure", t.heads())
	var rules []string
	for _, head := range t.heads() {
		rules = append(rules, strings.Repeat("-", len(head)-1)+":")
	}
	t.printLine(strings.Repeat("-", titleWidth), strings.Repeat("-", figureWidth), rules)
}

func (t table) print(title string, measured results) {
	for _, f := range measured {
		var cells []string
		for _, who := range t.columns {
			cells = append(cells, f.cell(who))
		}
		for _, pair := range t.ratios() {
			cells = append(cells, f.ratio(pair[0], pair[1]))
		}
		t.printLine(title, f.name, cells)
		title = ""
	}
}

func (t table) printLine(title, name string, cells []string) {
	fmt.Fprintf(t.out, "| %-*s | %-*s |", titleWidth, title, figureWidth, name)
	for i, head := range t.heads() {
		fmt.Fprintf(t.out, " %*s |", len(head), cells[i])
	}
	fmt.Fprintln(t.out)
}

func printSetting(t rig.T, o options) {
	memory := rig.ChartPod(t).Spec.Containers[0].Resources.Limits.Memory()
	fmt.Printf("Median of %d, on %d cores (%s/%s) that the control plane shares. A call to SQS takes %s.\n",
		o.runs, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, awsLatency)
	fmt.Printf("Replicas: %d, with the chart's %s. Its memory limit is %s.\n", o.replicas, strings.Join(runtimeEnv(t), " "), memory)
	fmt.Print("The limit is no handler: it knows the nodes at once, and sends only the cordon, one list and the evictions.\n\n")
}
