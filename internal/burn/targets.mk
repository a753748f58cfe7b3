.PHONY: test-burn

PYTORCH ?= $(TOOLS)/pytorch

# The burn's real script, on the CPU. It needs micromamba, and installs PyTorch's CPU build into $(PYTORCH).
test-burn: $(PYTORCH)/bin/python
	GPUPULSE_PYTHON=$< go test -count=1 -tags pytorch ./internal/burn

$(PYTORCH)/bin/python:
	micromamba create --yes --quiet --prefix $(PYTORCH) --override-channels --channel conda-forge pytorch-cpu
