VERSION  := $(shell cat VERSION)
REVISION := $(shell git rev-parse HEAD 2>/dev/null || echo unknown)
BRANCH   := $(shell git rev-parse --abbrev-ref HEAD 2>/dev/null || echo unknown)
STAMP    := github.com/prometheus/common/version
# -s -w leave out the symbol table and debug data. Stack traces and profiles keep their names.
LDFLAGS  := -s -w -X $(STAMP).Version=$(VERSION) -X $(STAMP).Revision=$(REVISION) -X $(STAMP).Branch=$(BRANCH) \
            -X $(STAMP).BuildUser=$(shell id -un) -X $(STAMP).BuildDate=$(shell date -u +%Y%m%d-%H:%M:%S)
TOOLS    := $(CURDIR)/.tools

# Older drivers still need some calls that nvml.h marks as deprecated.
export CGO_CFLAGS  ?= -O2 -g -Wno-deprecated-declarations
export CGO_ENABLED := 1

.PHONY: build run test lint tools clean

build:
	go build -trimpath -ldflags '$(LDFLAGS)' -o gpupulse_exporter .

run: build
	./gpupulse_exporter $(ARGS)

# Packages run one at a time, because the end-to-end tests use the real clock. Results
# are not cached, because go cannot see what the programs that the tests start depend on.
test: tools
	GPUPULSE_REQUIRE_TOOLS=1 go test -race -count=1 -p 1 -timeout 30m ./...

lint:
	go vet ./...
	golangci-lint run
	actionlint

tools: $(TOOLS)/.built

$(TOOLS)/.built: tools/go.mod tools/go.sum
	GOBIN=$(TOOLS) CGO_ENABLED=0 go -C tools install -tags remove_all_sd tool
	touch $@

clean:
	rm -rf gpupulse_exporter dist

include $(wildcard */targets.mk */*/targets.mk)
