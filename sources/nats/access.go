package nats

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
)

// access is how to reach the server and sign in. No error repeats any of it, since even a flag that takes a
// file's name is at times given the secret itself.
type access struct {
	url, token                string
	credsFile, nkeyFile       string
	caFile, certFile, keyFile string
}

func (a access) validate() error {
	signsIn, err := checkURLs(a.url)
	switch {
	case err != nil:
		return fmt.Errorf("--nats-url: %w", err)
	case signsIn && (a.token != "" || a.nkeyFile != ""):
		return errors.New("--nats-url has a user or a token, so --nats-token and --nats-nkey-file would not be used")
	case a.credsFile != "" && a.nkeyFile != "":
		return errors.New("give --nats-creds-file or --nats-nkey-file, not both")
	case (a.certFile == "") != (a.keyFile == ""):
		return errors.New("--nats-cert-file and --nats-key-file go together")
	}
	_, err = a.options()
	return err
}

// checkURLs refuses what the client would quote in an error, or would split so that a password became a host.
func checkURLs(list string) (signsIn bool, err error) {
	const escaping = "in a password or token, write / ? # , % as %2F %3F %23 %2C %25"
	addresses := strings.Fields(strings.ReplaceAll(list, ",", " "))
	if len(addresses) == 0 {
		return false, errors.New("is needed by the other --nats flags")
	}
	signsIn = strings.Contains(list, "@")
	for _, address := range addresses {
		if !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		u, err := url.Parse(address)
		switch {
		case err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@"):
			return false, errors.New("is not a URL such as nats://host:4222; " + escaping)
		case !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme):
			return false, errors.New("must start with nats://, tls://, ws:// or wss://")
		case signsIn && u.User == nil:
			return false, errors.New("has credentials for only some of its servers; " + escaping)
		}
	}
	return signsIn, nil
}

// options reads the files, so each new connection picks up rotated ones.
func (a access) options() (nats.Options, error) {
	options := nats.GetDefaultOptions()
	options.Servers = strings.Fields(strings.ReplaceAll(a.url, ",", " "))
	options.Token = strings.TrimSpace(a.token)
	for _, file := range []struct {
		flag, path string
		read       nats.Option
	}{
		{"--nats-creds-file", a.credsFile, nats.UserCredentials(a.credsFile)},
		{"--nats-nkey-file", a.nkeyFile, nkeyFrom(a.nkeyFile)},
		{"--nats-ca-file", a.caFile, nats.RootCAs(a.caFile)},
		{"--nats-cert-file and --nats-key-file", a.certFile, nats.ClientCert(a.certFile, a.keyFile)},
	} {
		if file.path == "" {
			continue
		}
		if err := file.read(&options); err != nil {
			if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
				err = unreadable.Err
			}
			return options, fmt.Errorf("%s: %w", file.flag, err)
		}
	}
	return options, nil
}

func nkeyFrom(path string) nats.Option {
	return func(options *nats.Options) error {
		option, err := nats.NkeyOptionFromSeed(path)
		if err != nil {
			return err
		}
		return option(options)
	}
}
