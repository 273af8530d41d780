package main

import (
	"github.com/lifeboat/lifeboat/sources"
	"github.com/lifeboat/lifeboat/sources/conditions"
	"github.com/lifeboat/lifeboat/sources/nats"
	"github.com/lifeboat/lifeboat/sources/sqs"
)

// plugins lists the sources that Lifeboat is built with.
func plugins() []sources.Plugin {
	return []sources.Plugin{
		sqs.New(),
		nats.New(),
		conditions.New(),
	}
}
