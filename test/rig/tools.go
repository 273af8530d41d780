package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

var root = sync.OnceValue(func() string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "charts", "lifeboat")); err == nil {
			return dir
		}
	}
	panic("the rig must run inside a checkout of Lifeboat")
})

// Path returns the absolute path of a file in the repository.
func Path(elem ...string) string { return filepath.Join(root(), filepath.Join(elem...)) }

// Tool returns the path of a program in .tools/bin, or else on PATH.
func Tool(t T, name string) string {
	t.Helper()
	path, err := findTool(name)
	Must(t, err)
	return path
}

func findTool(name string) (string, error) {
	for _, candidate := range []string{Path(".tools", "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is neither in .tools/bin nor on PATH: run make tools", name)
}

// Binary returns the path of the lifeboat under test.
func Binary(t T) string {
	t.Helper()
	path, err := binary()
	Must(t, err)
	return path
}

// builtIn is the folder of a binary that was built here.
var builtIn string

var binary = sync.OnceValues(func() (path string, err error) {
	if given := os.Getenv("LIFEBOAT"); given != "" {
		return filepath.Abs(given)
	}
	if builtIn, err = os.MkdirTemp("", "lifeboat-rig-"); err != nil {
		return "", err
	}
	path = filepath.Join(builtIn, "lifeboat")
	build := exec.CommandContext(context.Background(), "go", "build", "-o", path, "./cmd/lifeboat")
	build.Dir = root()
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building lifeboat: %w\n%s", err, out)
	}
	return path, nil
})
