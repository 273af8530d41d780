package main

import (
	"bufio"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat/lifeboat/test/rig"
)

const directions = `  In another terminal:

    export KUBECONFIG='%[1]s' PATH='%[2]s':"$PATH"
    kubectl get interruptions,nodes,pods
    lifeboat plan %[3]s
    lifeboat drain %[3]s

  Send events with any NATS client, and messages with any SQS client and made-up keys:

    nats --server %[4]s pub %[5]s '{"id": "chg-1", "node": "%[3]s"}'
    aws --endpoint-url %[6]s sqs send-message --queue-url %[7]s --message-body file://event.json

  Or type them here:

%[8]s
`

const commands = `    {"id": "chg-1", "node": "NODE"}   send this event through NATS
    spot NODE                         send a Spot warning through SQS
    reboot NODE                       reboot a node
    add                               add a node`

// stay keeps narrating, and does what is typed, until the context ends.
func (d *demo) stay(input io.Reader) {
	d.screen.line("")
	d.screen.heading("3. Your turn", "The cluster stays up until Ctrl-C.")
	path := filepath.Dir(rig.Binary(d.T)) + string(filepath.ListSeparator) + filepath.Dir(rig.Tool(d.T, "kubectl"))
	d.screen.line(directions, d.Kubeconfig, path, d.nodes[0].Name, d.NATS.URL, rig.EventSubject, d.AWS.URL, d.Queue.URL, commands)
	d.begin()

	typed := make(chan string)
	go func() {
		for lines := bufio.NewScanner(input); lines.Scan(); {
			typed <- strings.TrimSpace(lines.Text())
		}
	}()
	for tick := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-d.Ctx.Done():
			return
		case <-tick:
			d.catchUp()
		case line := <-typed:
			d.obey(line)
		}
	}
}

func (d *demo) obey(line string) {
	verb, name, _ := strings.Cut(line, " ")
	name = strings.TrimSpace(name)
	actions := map[string]func(*rig.Node){"spot": d.sendSpot, "reboot": (*rig.Node).Reboot}
	node := slices.IndexFunc(d.nodes, func(n *rig.Node) bool { return n.Name == name })
	switch {
	case line == "":
	case strings.HasPrefix(line, "{"):
		d.sendEvent(line)
	case line == "add":
		d.nodes = append(d.nodes, d.AddNode())
	case actions[verb] == nil:
		d.screen.line("  %q is none of these:\n%s", line, commands)
	case node < 0 || d.nodes[node].Gone():
		d.screen.line("  There is no node %q.", name)
	default:
		actions[verb](d.nodes[node])
	}
}
