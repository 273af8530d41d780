package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/lifeboat/lifeboat/internal/text"
)

// colour is an ANSI code. All have one length, so that they do not upset a table's columns.
type colour string

const (
	plain  colour = "39"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	blue   colour = "36"
)

const maxCell = 2000

// printer writes a command's result as text or as JSON. It reports no errors, since a reader that has gone
// ends the process by SIGPIPE.
type printer struct {
	out      io.Writer
	format   *choice
	terminal bool
}

func newPrinter(command *cobra.Command) *printer {
	p := &printer{out: os.Stdout, format: newChoice("text", "json"), terminal: term.IsTerminal(int(os.Stdout.Fd()))}
	p.format.addTo(command, "output", "o", "the format of the result")
	return p
}

func (p *printer) wantsJSON() bool { return p.format.value == "json" }

// show writes a result as one line of JSON, or calls asText.
func show[T any](p *printer, result T, asText func()) {
	if p.wantsJSON() {
		encoded, _ := json.Marshal(result) // results hold nothing that can fail
		p.line(text.EscapeJSON(string(encoded)))
	} else {
		asText()
	}
}

func (p *printer) line(words ...string) { _, _ = fmt.Fprintln(p.out, strings.Join(words, " ")) }

// warn writes to standard error, which leaves the result fit for a program.
func warn(words string) {
	lines := mapped(strings.Split(strings.TrimSpace(words), "\n"), func(line string) string { return text.Plain(line, maxCell) })
	fmt.Fprintln(os.Stderr, "lifeboat:", strings.Join(lines, "\n"))
}

// paint also makes a sender's text safe for the terminal.
func (p *printer) paint(c colour, words string) string {
	words = text.Plain(words, maxCell)
	if !p.terminal || os.Getenv("NO_COLOR") != "" {
		return words
	}
	return "\x1b[" + string(c) + "m" + words + "\x1b[0m"
}

// row is a line of a table, whose second cell has a colour.
type row struct {
	colour colour
	cells  []string
}

func (p *printer) table(header []string, rows []row) {
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 3, ' ', 0)
	for _, r := range append([]row{{plain, header}}, rows...) {
		_, _ = fmt.Fprintln(w, strings.Join(p.cells(r), "\t"))
	}
	_ = w.Flush()
	for line := range strings.Lines(table.String()) {
		p.line(strings.TrimSpace(line))
	}
}

func (p *printer) cells(r row) []string {
	cells := mapped(r.cells, func(cell string) string { return text.Plain(cell, maxCell) })
	cells[1] = p.paint(r.colour, cells[1])
	return cells
}

// timeLeft says how far off a time is.
func timeLeft(t time.Time) string {
	switch left := time.Until(t); {
	case t.IsZero():
		return "-"
	case left < 0:
		return "passed"
	default:
		return duration.HumanDuration(left.Round(time.Second))
	}
}
