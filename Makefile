PREFIX ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
GOVULNCHECK := golang.org/x/vuln/cmd/govulncheck@v1.11.0
BUILD := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'

.PHONY: run demo build install test test-race test-sweeps test-live bench lint vuln clean

run: build ## start the app; ARGS are passed on
	@bin/pvefleet $(ARGS)

demo: build ## start it on simulated hosts
	@bin/pvefleet demo

build:
	$(BUILD) -o bin/pvefleet ./cmd/pvefleet

.PHONY: dist captures

install: build ## put it in PREFIX/bin
	@packaging/install "$(PREFIX)/bin" "$(DESTDIR)"

dist: build ## binaries for Linux and macOS, .deb packages and their checksums, in dist/
	@command -v dpkg-deb >/dev/null || { echo "make dist needs dpkg-deb: run it on Debian or Ubuntu" >&2; exit 2; }
	rm -rf dist
	for os in linux darwin; do for arch in amd64 arm64; do \
		GOOS=$$os GOARCH=$$arch $(BUILD) -o dist/pvefleet-$$os-$$arch ./cmd/pvefleet || exit; \
	done; done
	packaging/deb amd64 '$(VERSION)'
	packaging/deb arm64 '$(VERSION)'
	cd dist && sha256sum pvefleet* >SHA256SUMS

captures: ## redraw the README's pictures
	PVEFLEET_CAPTURES="$(CURDIR)/docs/captures" go test -count=1 ./cmd/pvefleet/e2e/captures

test:
	go test ./...

test-race: ## with the race detector, which needs a C compiler
	go test -race -timeout 30m ./...

SWEEP ?= all
test-sweeps: ## every kill and fault of the sweeps, or SWEEP of each; the other targets run 25
	PVEFLEET_SWEEP=$(SWEEP) go test -timeout 120m ./cmd/pvefleet/e2e/sweep

test-live: ## against the real hosts of the config file in PVEFLEET_LIVE_CONFIG
	@test -n "$$PVEFLEET_LIVE_CONFIG" || { echo "set PVEFLEET_LIVE_CONFIG to a config.toml that names the hosts" >&2; exit 2; }
	PVEFLEET_LIVE_CONFIG="$(abspath $(PVEFLEET_LIVE_CONFIG))" go test -count=1 -timeout 60m -v -run '^TestLive' ./cmd/pvefleet/e2e/live

bench:
	go test -p 1 -run '^$$' -bench . -timeout 60m ./...

lint:
	go vet ./...
	go run $(GOLANGCI_LINT) run

vuln: ## known vulnerabilities in the code that we call; it reads vuln.go.dev
	go run $(GOVULNCHECK) ./...

clean:
	rm -rf bin dist
