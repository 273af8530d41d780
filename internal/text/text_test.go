package text_test

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/internal/text"
)

const steering = "a\x1b[2Jb\r\nc\u009bd\u202ee\u2028f\x7fg\th"

func TestPlainLeavesNothingThatSteersATerminal(t *testing.T) {
	assert.Equal(t, "a [2Jb  c d e f g h", text.Plain(steering, 100))
	assert.Equal(t, "Größe 大 🚀", text.Plain("Größe 大 🚀", 100))
	assert.Equal(t, "a\ufffdb", text.Plain("a\x9bb", 100), "a byte that is not UTF-8")
}

func TestPlainCutsBetweenCharacters(t *testing.T) {
	for limit := 3; limit < 12; limit++ {
		cut := text.Plain("大大大大", limit)
		assert.True(t, utf8.ValidString(cut))
		assert.LessOrEqual(t, len(cut), limit)
	}
	assert.Equal(t, "大大…", text.Plain("大大大大", 11))
	assert.Equal(t, "大大大大", text.Plain("大大大大", 12))
}

func TestEscapedJSONMeansTheSameAndIsPlain(t *testing.T) {
	encoded, err := json.Marshal(steering)
	require.NoError(t, err)
	escaped := text.EscapeJSON(string(encoded))
	assert.Equal(t, escaped, text.Plain(escaped, 100))
	assert.JSONEq(t, string(encoded), escaped)
}

func TestFewIsTheSameInAnyOrder(t *testing.T) {
	assert.Equal(t, "a, b", text.Few([]string{"b", "a", "b"}))
	assert.Equal(t, "a, b, c and 2 more", text.Few([]string{"e", "c", "a", "d", "b"}))
}

func TestCountAgreesWithItsNumber(t *testing.T) {
	assert.Equal(t, []string{"0 pods", "1 pod", "2 pods"}, []string{text.Count(0, "pod"), text.Count(1, "pod"), text.Count(2, "pod")})
}
