// Picture draws the coloured output of a program, read from standard input, as an SVG of a terminal.
package main

import (
	"fmt"
	"html"
	"io"
	"log"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Sizes in pixels. A monospace letter is at most 0.61 of the font's size wide.
const (
	letterWidth = 8
	lineHeight  = 18
	margin      = 20
	titleBar    = 36
)

// The classes are named for the terminal's numbers.
const frame = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>The output of make demo</title>
<style>
text { font: 13px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; fill: #d4dae3; white-space: pre }
.s1 { font-weight: bold; fill: #fff } .s2 { fill: #8591a3 } .s31 { fill: #ff8078 } .s32 { fill: #78d98b }
.s33 { fill: #edc565 } .s35 { fill: #d3a4ff } .s36 { fill: #62cdf0 }
</style>
<rect width="100%%" height="100%%" rx="10" fill="#141a24"/>
<g fill="#39445a"><circle cx="26" cy="22" r="6"/><circle cx="46" cy="22" r="6"/><circle cx="66" cy="22" r="6"/></g>
%[3]s</svg>
`

var painted = regexp.MustCompile("\x1b\\[(\\d+)m(.*?)\x1b\\[0m")

func main() {
	output, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(draw("$ make demo\n" + string(output)))
}

func draw(output string) string {
	var text strings.Builder
	columns, y := 0, titleBar
	for line := range strings.SplitSeq(strings.TrimRight(output, "\n"), "\n") {
		y += lineHeight
		columns = max(columns, utf8.RuneCountInString(painted.ReplaceAllString(line, "$2")))
		if line != "" {
			spans := painted.ReplaceAllString(html.EscapeString(line), `<tspan class="s$1">$2</tspan>`)
			fmt.Fprintf(&text, "<text x=\"%d\" y=\"%d\" xml:space=\"preserve\">%s</text>\n", margin, y, spans)
		}
	}
	return fmt.Sprintf(frame, columns*letterWidth+2*margin, y+margin, text.String())
}
