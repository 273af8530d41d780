package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/internal/setting"
)

var configExample = regexp.MustCompile("(?s)```yaml\n( *# config\\.yaml.*?)```")

// The round trip is how lifeboat plan learns the running config.
func TestEveryConfigInTheManualLoadsAndSurvivesBeingPublished(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	readme, err := filepath.Glob("../../README.md")
	require.NoError(t, err)
	examples := 0
	for _, page := range append(pages, readme...) {
		content, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, example := range configExample.FindAllSubmatch(content, -1) {
			examples++
			published := republish(t, page, example[1])
			assert.Equal(t, string(published), string(republish(t, page, published)), page)
		}
	}
	assert.Positive(t, examples)
}

func republish(t *testing.T, page string, config []byte) []byte {
	t.Helper()
	sections := newSettings().sections()
	require.NoError(t, setting.Load(config, sections...), "in %s:\n%s", page, config)
	published, err := setting.Dump(sections...)
	require.NoError(t, err)
	return published
}
