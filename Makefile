# demo, build, install and test need only Go, git and make.
# generate and lint also need the tools that `make tools` installs in .tools.
export PATH := $(CURDIR)/.tools:$(PATH)
# Without cgo an executable starts about a sixth faster, and a review starts seven of them.
export CGO_ENABLED ?= 0
# Omitting the symbol table and DWARF data halves the link time.
STRIP_FLAGS := -ldflags='-s -w'
MAIN_PACKAGES := ./host/cmd/... ./plugins/...
# Less frequent garbage collection saves about a quarter of the compiler's CPU time. These
# variables change neither the output nor the build cache keys, and are set only for the go command.
COMPILER_ENV := GOGC=400 GOMEMLIMIT=2GiB

.PHONY: demo build install dist test bench lint generate tools

demo: build
	bin/proven review --sample

build:
	$(COMPILER_ENV) go build $(STRIP_FLAGS) -o bin/ $(MAIN_PACKAGES)

install:
	$(COMPILER_ENV) go install $(MAIN_PACKAGES)

dist: build
	setups/dist.sh $(or $(PLATFORMS),linux/amd64 linux/arm64 darwin/amd64 darwin/arm64)

test:
	go test -count=1 -timeout 45m $(STRIP_FLAGS) ./...

bench:
	go test -p 1 -run '^$$' -bench '$(or $(BENCH),.)' -timeout 60m ./...

lint:
	go vet ./...
	golangci-lint run ./...
	cd sdk && buf lint && buf breaking --against released.binpb

generate:
	cd sdk && buf generate
	$(COMPILER_ENV) go build $(STRIP_FLAGS) -o bin/ ./host/cmd/proven
	for name in result plan policy config; do bin/proven schema $$name > schemas/$$name.schema.json || exit; done

tools: export GOBIN := $(CURDIR)/.tools
tools:
	go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
	go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
	command -v buf || go install github.com/bufbuild/buf/cmd/buf@v1.76.0
	command -v golangci-lint || go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
