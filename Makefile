GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

.PHONY: help build test race lint generate bench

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

$(GOLANGCI_LINT):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
