package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"k8s.io/client-go/kubernetes"

	"github.com/lifeboat/lifeboat/handler"
	"github.com/lifeboat/lifeboat/internal/setting"
	"github.com/lifeboat/lifeboat/internal/webhook"
	"github.com/lifeboat/lifeboat/sources"
)

// settings is an installation's config file and the flags that go with it.
type settings struct {
	handler.Policy `yaml:",inline"`
	// Webhook says what is posted to --webhook-url.
	Webhook webhook.Config `yaml:"webhook"`

	plugins          []sources.Plugin
	file, webhookURL string
}

func newSettings() *settings {
	return &settings{Policy: *handler.DefaultPolicy(), Webhook: webhook.DefaultConfig(), plugins: plugins()}
}

func (s *settings) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.file, "config", "", "the config `file`; without one, the defaults")
	flags.StringVar(&s.webhookURL, "webhook-url", "", "where to post what happens; a secret, so prefer the environment")
	for _, plugin := range s.plugins {
		plugin.Flags(flags)
	}
}

// sections lists the structs whose fields are the config file's top-level keys.
func (s *settings) sections() []setting.Section {
	sections := []setting.Section{s}
	for _, plugin := range s.plugins {
		sections = append(sections, plugin)
	}
	return sections
}

func (s *settings) loadFile() error {
	if s.file == "" {
		return nil
	}
	if err := s.readFile(); err != nil {
		return fmt.Errorf("the config %s: %w", s.file, err)
	}
	return nil
}

func (s *settings) readFile() error {
	content, err := os.ReadFile(s.file)
	if err != nil {
		return err
	}
	return setting.Load(content, s.sections()...)
}

// openSources returns the sources that are set up.
func (s *settings) openSources(ctx context.Context, kube kubernetes.Interface) (opened []sources.Source, err error) {
	for _, plugin := range s.plugins {
		source, err := plugin.Open(ctx, kube)
		if err != nil {
			return nil, err
		}
		if source != nil {
			opened = append(opened, source)
		}
	}
	return opened, nil
}
