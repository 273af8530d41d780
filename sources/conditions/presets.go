package conditions

import (
	"maps"
	"slices"
	"time"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/internal/setting"
)

// Preset names the rules for one publisher of signals.
type Preset string

// UnmarshalText reads a preset's name in any letter case.
func (p *Preset) UnmarshalText(text []byte) (err error) {
	*p, err = setting.OneOf(string(text), slices.Sorted(maps.Keys(presets()))...)
	return err
}

func presets() map[Preset][]Rule {
	const gkeStart = "cloud.google.com/scheduled-maintenance-time"
	return map[Preset][]Rule{
		"node-problem-detector": {
			fault("KernelDeadlock", statusTrue, 5*time.Minute),
			fault("ReadonlyFilesystem", statusTrue, 5*time.Minute),
			fault("XfsShutdown", statusTrue, 5*time.Minute),
			fault("CperHardwareErrorFatal", statusTrue, 5*time.Minute),
		},
		"eks": {
			fault("KernelReady", statusFalse, 30*time.Minute),
			fault("NetworkingReady", statusFalse, 30*time.Minute),
			fault("StorageReady", statusFalse, 30*time.Minute),
			fault("ContainerRuntimeReady", statusFalse, 30*time.Minute),
			fault("AcceleratedHardwareReady", statusFalse, 10*time.Minute),
		},
		// Each time allowed is a little under Azure's least notice. VMEventScheduled is left out, since it
		// also announces a freeze of a few seconds.
		"aks": {
			warning(api.Forced, Rule{Type: "RebootScheduled", Within: span(14 * time.Minute)}),
			warning(api.Forced, Rule{Type: "RedeployScheduled", Within: span(9 * time.Minute)}),
			warning(api.Forced, Rule{Type: "TerminateScheduled", Within: span(4 * time.Minute)}),
			warning(api.Forced, Rule{Type: "PreemptScheduled", Within: span(25 * time.Second)}),
		},
		"gke": {
			warning(api.Forced, Rule{Taint: "cloud.google.com/impending-node-termination"}),
			warning(api.Forced, Rule{Label: "cloud.google.com/active-node-maintenance=ONGOING"}),
			warning(api.Voluntary, Rule{Label: gkeStart, StartLabel: gkeStart}),
		},
	}
}

// fault is a broken machine. It waits for a person, because a detector's restart clears its conditions.
func fault(condition string, bad Status, hold time.Duration) Rule {
	rule := Rule{Type: condition, Status: bad, For: span(hold)}
	rule.SetDefaults()
	rule.Mode, rule.Until = api.Forced, api.UntilManual
	return rule
}

// warning is a platform's notice of work on a machine, which it withdraws when the work is done.
func warning(mode api.Mode, rule Rule) Rule {
	rule.SetDefaults()
	rule.Mode, rule.ClearFor = mode, span(time.Minute)
	return rule
}

func span(d time.Duration) setting.Duration { return setting.Duration{Duration: d} }
