GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

.PHONY: help build test race lint generate bench faults dist

help: ## List the tasks
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "%-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build watchbill and watchbill-operator into bin/
	go build -o bin/ ./cmd/...

test: ## Run the tests
	go test -timeout 30m ./...

race: ## Run the short tests under the race detector
	go test -timeout 30m -race -short ./...

lint: $(GOLANGCI_LINT) ## Type-check, vet and lint all code, tests too
	go build ./...
	go vet ./...
	$(GOLANGCI_LINT) run ./...
	go mod tidy -diff

generate: ## Rewrite the generated files, which tests check to be current
	go test ./cmd/watchbill ./deploy ./fleet/kube/internal/crd -run Current -update

bench: ## Run the harness's benchmarks
	go test -run '^$$' -bench . ./bench

SEED ?= 1
SCHEDULES ?= 200

faults: ## Run SCHEDULES random schedules of faults from SEED on, and print any seed that fails
	go test -timeout 0 -count 1 ./fleet/internal/faulttest -run RandomFaults -seed $(SEED) -schedules $(SCHEDULES)

CHART := deploy/helm/watchbill
VERSION ?= $(shell sed -n 's/^version: //p' $(CHART)/Chart.yaml)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
HELM ?= helm
SHA256SUM ?= $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

dist: DIST_VERSION = $(VERSION:v%=%)
dist: ## Build the archives of VERSION for PLATFORMS, the chart and their checksums into dist/; needs helm
	rm -rf dist
	$(HELM) package $(CHART) --version $(DIST_VERSION) --app-version $(DIST_VERSION) --destination dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=watchbill-$(DIST_VERSION)-$$os-$$arch; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath \
			-ldflags '-s -X main.releaseVersion=v$(DIST_VERSION)' -o dist/$$name/ ./cmd/watchbill ./cmd/watchbill-operator; \
		cp -R LICENSE README.md CHANGELOG.md docs dist/$$name/; \
		COPYFILE_DISABLE=1 tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $(SHA256SUM) *.tar.gz *.tgz > SHA256SUMS

$(GOLANGCI_LINT):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
