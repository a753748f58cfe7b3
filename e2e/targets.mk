STANDIN ?= $(TOOLS)/standin
NVML_DIR = $(shell go mod download github.com/NVIDIA/go-nvml && go list -m -f '{{.Dir}}' github.com/NVIDIA/go-nvml)/pkg/nvml
NVML_CC  = $(CC) -O2 -Wall -Wextra -Wno-deprecated-declarations -DNVML_NO_UNVERSIONED_FUNC_DEFS -pthread -isystem $(NVML_DIR)

.PHONY: standin

# The stand-in for libnvidia-ml.so.1, as a current driver and as R470.
standin:
	mkdir -p $(STANDIN)/current $(STANDIN)/r470
	$(NVML_CC) -shared -fPIC -o $(STANDIN)/current/libnvidia-ml.so.1 e2e/standin/*.c -lm
	$(NVML_CC) -shared -fPIC -DR470 -o $(STANDIN)/r470/libnvidia-ml.so.1 e2e/standin/*.c -lm

.PHONY: bench

BENCH ?= .

# About 30 minutes, on a machine that does nothing else. BENCH=Scrape picks one.
# BENCH_AGAINST lists other binaries of the exporter, by absolute paths, to measure side by side.
# The gate is timed once its five-minute window is full.
bench: standin
	$(NVML_CC) -o $(TOOLS)/baseline e2e/bench/baseline/baseline.c -L$(STANDIN)/current -l:libnvidia-ml.so.1
	go build -o $(TOOLS)/goloop ./e2e/bench/goloop
	go test -run '^$$' -bench '$(BENCH)' -p 1 ./aggregate ./internal/store ./internal/verdict ./internal/server
	go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 ./e2e/bench
	GPUPULSE_WARM_UP=5m go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 ./e2e

.PHONY: qualify qualify-rehearsal

KIT    := dist/gpupulse-qualify
PYTHON ?= python3

# A kit for a GPU host that has PyTorch and no Go.
qualify: notices
	rm -rf $(KIT)
	$(PACKAGER) --binary $(KIT)/gpupulse_exporter
	cp e2e/qualify/*.py internal/burn/python/loads.py e2e/qualify/README.md LICENSE NOTICE dist/THIRD_PARTY_NOTICES $(KIT)
	tar --create --gzip --file $(KIT).tar.gz --owner=0 --group=0 -C dist $(notdir $(KIT))

# The kit against the stand-in, with the loads on the CPU. $(PYTHON) needs PyTorch.
qualify-rehearsal: qualify standin
	PATH="$(CURDIR)/e2e/qualify/rehearsal:$$PATH" LD_LIBRARY_PATH=$(STANDIN)/current STANDIN_SCRIPT=$(CURDIR)/e2e/qualify/rehearsal/script \
	  $(PYTHON) $(KIT)/qualify.py --rehearse --out dist/rehearsal $(QUALIFY_FLAGS)
