package sources

import (
	"context"

	"github.com/spf13/pflag"
	"k8s.io/client-go/kubernetes"
)

// Plugin is a source before it is opened: a pointer to a struct that holds its defaults. Each field with a
// yaml tag is a top-level key of the config file, read by setting.Load.
type Plugin interface {
	// Flags adds the source's flags. Each is also read from the environment as LIFEBOAT_<FLAG>.
	Flags(flags *pflag.FlagSet)
	// Open returns the source, or nil if it is not set up. It fails on a bad flag, never on an outage.
	Open(ctx context.Context, kube kubernetes.Interface) (Source, error)
}

// Doctor is a Source that can check its set-up in depth, without consuming anything.
type Doctor interface {
	Diagnose(ctx context.Context) []Finding
}

// Finding is the result of one check.
type Finding struct {
	// Check says what was looked at.
	Check string `json:"check"`
	// Fault says what is wrong, if anything is.
	Fault string `json:"fault,omitempty"`
	// Mend says how to put it right.
	Mend string `json:"mend,omitempty"`
	// Minor marks a fault that costs a feature and no drain.
	Minor bool `json:"minor,omitempty"`
}
