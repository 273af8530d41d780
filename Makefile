# Every target but race and dist compiles with Go's default flags, so that they share one build cache.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
SEED ?= 1
EVENTS ?= 1000

TOOLS_BIN := .tools/bin
BINARY := bin/lifeboat
# kubectl's libraries import kustomize, whose plugins would keep the linker from dropping unused code.
TAGS := kustomize_disable_go_plugin_support
export LIFEBOAT := $(CURDIR)/$(BINARY)

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help build generate test race lint demo demo-picture bench chaos tools cluster-tools test-tools lint-tools

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/lifeboat
	go build $(RACE) -tags $(TAGS) -ldflags '-X main.version=$(VERSION)' -o $(BINARY) ./cmd/lifeboat

demo: build cluster-tools ## Watch two drains on a throwaway local cluster; STAY=1 keeps it up
	go -C test build -o ../bin/demo ./demo
	@bin/demo $(if $(filter-out 0,$(STAY)),--stay)

demo-picture: build cluster-tools ## Draw docs/demo.svg from a run of the demo
	go -C test build -o ../bin/ ./demo ./demo/picture
	bin/demo --colour >bin/demo.txt
	bin/picture <bin/demo.txt >docs/demo.svg

# The cache cannot see that the binary or the chart has changed, hence -count. lint runs vet.
test: build test-tools ## Run the unit and end-to-end tests
	go test $(RACE) -vet=off ./...
	go -C test test $(RACE) -vet=off -count=1 -timeout=45m ./...

race: ## Run the tests, and the binary in them, under the race detector
	$(MAKE) test RACE=-race BINARY=bin/lifeboat-race

chaos: build cluster-tools ## Inject faults into a run of EVENTS events, drawn from SEED
	SEED=$(SEED) EVENTS=$(EVENTS) go -C test test -vet=off -count=1 -timeout=0 -v ./chaos

bench: build cluster-tools ## Measure drains beside the API server's limit; ARGS=--help lists the options
	go -C test build -o ../bin/bench ./bench
	@bin/bench $(ARGS)

generate: ## Write the generated code, the CRD and the reference pages
	@hack/tools.sh controller-gen
	$(TOOLS_BIN)/controller-gen object paths=./api
	$(TOOLS_BIN)/controller-gen crd paths=./api output:crd:dir=charts/lifeboat/files
	go generate ./...

lint: lint-tools ## Lint the code, the chart and the template, and check the generated files
	$(TOOLS_BIN)/golangci-lint run ./...
	cd test && ../$(TOOLS_BIN)/golangci-lint run ./...
	go vet ./...
	go -C test vet -tags dist ./...
	$(TOOLS_BIN)/helm lint --strict charts/lifeboat
	$(TOOLS_BIN)/cfn-lint deploy/*.yaml
	hack/unchanged.sh $(MAKE) --no-print-directory generate

tools: test-tools lint-tools ## Fetch every pinned tool into .tools; each target also fetches its own

cluster-tools:
	@hack/tools.sh kubernetes helm

test-tools: cluster-tools
	@hack/tools.sh moto prometheus

lint-tools:
	@hack/tools.sh golangci-lint helm cfn-lint controller-gen

-include dist.mk
