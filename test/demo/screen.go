package main

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// style is a terminal's number for a colour or a weight.
type style int

const (
	plain   style = 0
	bold    style = 1
	dim     style = 2
	red     style = 31
	green   style = 32
	yellow  style = 33
	magenta style = 35
	cyan    style = 36
)

// The columns of the timeline, which fill 100 in all.
const timeWidth, subjectWidth, textWidth = 8, 16, 72

type screen struct {
	out    io.Writer
	colour bool
}

func (s *screen) paint(st style, text string) string {
	if !s.colour || st == plain {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", st, text)
}

func (s *screen) line(format string, args ...any) { fmt.Fprintf(s.out, format+"\n", args...) }

func (s *screen) heading(title, subtitle string) {
	s.line("%s\n%s\n", s.paint(bold, title), s.paint(dim, subtitle))
}

func (s *screen) done(text string) { s.line("  %s %s", s.paint(green, "✓"), text) }

// happening is a line of the timeline.
type happening struct {
	style         style
	subject, text string
}

func (s *screen) timeline(at time.Duration, h happening) {
	margin := s.paint(dim, fmt.Sprintf("%*.2fs", timeWidth-1, at.Seconds())) + "  " + s.paint(h.style, fmt.Sprintf("%-*s", subjectWidth, h.subject))
	for _, text := range wrap(h.text, textWidth) {
		s.line("%s  %s", margin, text)
		margin = strings.Repeat(" ", timeWidth+2+subjectWidth)
	}
}

func wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
