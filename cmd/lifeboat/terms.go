package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/setting"
)

// termFlags is what plan and drain ask for.
type termFlags struct {
	forced   bool
	deadline time.Time
}

func (t *termFlags) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&t.forced, "forced", false, "ignore do-not-evict, admission and other people's cordons")
	flags.Func("deadline", "when the machine goes: a `time` such as 2027-03-01T06:00:00Z, or a duration from now such as 2m", func(value string) (err error) {
		var left setting.Duration
		if left.UnmarshalText([]byte(value)) == nil {
			t.deadline = time.Now().Add(left.Duration).Round(time.Second)
		} else if t.deadline, err = setting.Time(value); err != nil {
			return fmt.Errorf("not a duration such as 2m, and %w", err)
		}
		if time.Until(t.deadline) < time.Second {
			return errors.New("it has passed, which would leave each pod one second")
		}
		return nil
	})
}

func (t *termFlags) terms() api.Terms {
	terms := api.Terms{Mode: api.Voluntary, Until: api.UntilManual}
	if terms.Deadline.Time = t.deadline; t.forced {
		terms.Mode = api.Forced
	}
	return terms
}
