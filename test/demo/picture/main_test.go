package main

import (
	"encoding/xml"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTextStaysTextAndKeepsItsColour(t *testing.T) {
	type span struct {
		Class string `xml:"class,attr"`
		Text  string `xml:",chardata"`
	}
	var picture struct {
		Spans []span `xml:"text>tspan"`
	}
	require.NoError(t, xml.Unmarshal([]byte(draw("a & b\n\n\x1b[32m<pod> \"$1\"\x1b[0m\n")), &picture))
	assert.Equal(t, []span{{"s32", `<pod> "$1"`}}, picture.Spans)
}
