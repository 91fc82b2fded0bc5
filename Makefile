PREFIX ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
BUILD := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'

.PHONY: run demo build install test test-race test-live bench lint clean

run: build ## start the app; ARGS are passed on
	@bin/pvefleet $(ARGS)

demo: build ## start it on simulated hosts
	@bin/pvefleet demo

build:
	$(BUILD) -o bin/pvefleet ./cmd/pvefleet

install: build ## put it in PREFIX/bin
	mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/pvefleet "$(DESTDIR)$(PREFIX)/bin/pvefleet"

test:
	go test ./...

test-race: ## with every kill and fault of the sweeps, and the race detector, which needs a C compiler
	PVEFLEET_SWEEP=all go test -race -timeout 60m ./...

test-live: ## against the real hosts of the config file in PVEFLEET_LIVE_CONFIG
	@test -n "$$PVEFLEET_LIVE_CONFIG" || { echo "set PVEFLEET_LIVE_CONFIG to a config.toml that names the hosts" >&2; exit 2; }
	PVEFLEET_LIVE_CONFIG="$(abspath $(PVEFLEET_LIVE_CONFIG))" go test -count=1 -timeout 60m -v -run '^TestLive' ./cmd/pvefleet/e2e/...

bench:
	go test -p 1 -run '^$$' -bench . -timeout 60m ./...

lint:
	go vet ./...
	go run $(GOLANGCI_LINT) run

clean:
	rm -rf bin dist
