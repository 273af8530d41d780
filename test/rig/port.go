package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
)

// These ports are below those that a kernel hands out by itself.
const firstPort, portCount = 20000, 12000

// Address reserves a loopback host:port until the test ends, even while nothing listens on it.
func Address(t T) string {
	t.Helper()
	address, claim, err := reserve(t.Context())
	Must(t, err)
	t.Cleanup(func() { _ = claim.Close() })
	return address
}

// reserve holds the UDP port of the same number: a lock that every rig sees, and that ends with its process.
func reserve(ctx context.Context) (address string, claim io.Closer, err error) {
	var network net.ListenConfig
	for range 100 {
		address = fmt.Sprint("127.0.0.1:", firstPort+rand.IntN(portCount))
		if claim, err = network.ListenPacket(ctx, "udp", address); err != nil {
			continue
		}
		var trial net.Listener
		if trial, err = network.Listen(ctx, "tcp", address); err == nil {
			return address, claim, trial.Close()
		}
		err = errors.Join(err, claim.Close())
	}
	return "", nil, fmt.Errorf("no free port: %w", err)
}

func port(address string) string {
	_, number, _ := net.SplitHostPort(address)
	return number
}
