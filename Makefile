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

.PHONY: build run test test-quick test-in-process test-programs lint tools clean

build:
	go build -trimpath -ldflags '$(LDFLAGS)' -o gpupulse_exporter .

run: build
	./gpupulse_exporter $(ARGS)

# Results are not cached, because go cannot see what the programs that the tests start depend on.
TEST       := go test -count=1 -timeout 30m
IN_PROCESS := ./aggregate ./collector ./e2e/manual ./internal/...
# These packages start no goroutine, and the race detector makes their arithmetic ten times slower.
ARITHMETIC := aggregate|internal/diagnosis|internal/history|internal/verdict
RACE       := -race

# `make test` needs only Go, gcc and make. It ends with the tests that it skipped, and with what to install for them.
# The race detector does not work on every machine, so a trivial program tries it first.
# The exporter is then compiled for the detector, before any test watches the clock.
test: tools
	@omissions=$$(mktemp); \
	race=$$(go run -race ./e2e/rig/omissions </dev/null >/dev/null && echo -race); \
	go build $$race -buildvcs=false -o /dev/null .; \
	GPUPULSE_OMISSIONS=$$omissions $(MAKE) --no-print-directory --keep-going -j 2 RACE=$$race test-programs test-in-process; \
	status=$$?; \
	go run ./e2e/rig/omissions <$$omissions; \
	rm $$omissions; \
	exit $$status

test-quick:
	go test $(IN_PROCESS)

# These tests use fake time, so they can take the CPU that the others leave while they wait.
test-in-process:
	nice -n 15 $(TEST) -p 1 $$(go list $(IN_PROCESS) | grep -E '/($(ARITHMETIC))$$')
	nice -n 15 $(TEST) -p 1 $(RACE) $$(go list $(IN_PROCESS) | grep -vE '/($(ARITHMETIC))$$')

# These use the real clock, so one package runs at a time. They mostly wait, so more tests run at once than there are cores.
test-programs: tools
	$(TEST) -p 1 -parallel 10 $$(go list ./... | grep -vxF "$$(go list $(IN_PROCESS))")

lint:
	go vet ./...
	golangci-lint run
	actionlint .github/workflows/*.yml

tools: $(TOOLS)/.built

$(TOOLS)/.built: tools/go.mod tools/go.sum
	GOBIN=$(TOOLS) CGO_ENABLED=0 go -C tools install -tags remove_all_sd tool
	touch $@

clean:
	rm -rf gpupulse_exporter dist

include $(wildcard */targets.mk */*/targets.mk)
