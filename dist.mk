# What is shipped. The Makefile includes this.

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
IMAGE ?= localhost/lifeboat
ENGINE ?= docker

.PHONY: dist image test-dist

# The chart's version, so that the chart finds the image. VERSION= on the command line wins.
dist image: VERSION = $(shell sed -n 's/^appVersion: //p' charts/lifeboat/Chart.yaml)

# The same flags as in the Dockerfile, so that the two can share a build cache.
dist: ## Build the archives for PLATFORMS, the packaged chart and their checksums into dist/
	@hack/tools.sh helm
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=lifeboat_$(VERSION)_$${os}_$$arch; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch \
			go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o dist/$$name/lifeboat ./cmd/lifeboat; \
		ln -s lifeboat dist/$$name/kubectl-lifeboat; \
		printf '#!/bin/sh\nexec kubectl lifeboat __complete "$$@"\n' >dist/$$name/kubectl_complete-lifeboat; \
		chmod +x dist/$$name/kubectl_complete-lifeboat; \
		cp LICENSE dist/$$name; \
		tar -czf dist/$$name.tar.gz -C dist $$name; \
		rm -r dist/$$name; \
	done
	$(TOOLS_BIN)/helm package charts/lifeboat --version $(VERSION) --app-version $(VERSION) --destination dist
	cd dist && $(or $(shell command -v sha256sum),shasum -a 256) *gz >checksums.txt

image: ## Build the image IMAGE:VERSION with ENGINE
	$(ENGINE) build $(IMAGE_FLAGS) --build-arg VERSION=$(VERSION) --tag $(IMAGE):$(VERSION) .

# Not part of make test, because a static build compiles everything again.
test-dist: cluster-tools ## Drain a node with each thing that is shipped; needs Linux, root and buildah
	go -C test test -tags dist -vet=off -count=1 -timeout=45m -v ./dist
