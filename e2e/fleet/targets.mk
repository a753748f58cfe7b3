.PHONY: bench-fleet bench-month

# The fleet's figures in docs/figures.md. It takes some minutes and 2 GB of memory.
bench-fleet: tools
	GPUPULSE_FLEET_GPUS=1024 go test -count=1 -v -timeout 30m -run TestFleet/Scale ./e2e/fleet

# Times `fleet` and the dashboard's queries on a backfilled month.
MONTH_GPUS ?= 1024
MONTH_DAYS ?= 30
bench-month: tools
	GPUPULSE_MONTH_GPUS=$(MONTH_GPUS) GPUPULSE_MONTH_DAYS=$(MONTH_DAYS) go test -count=1 -v -timeout 60m -run TestFleet/Month ./e2e/fleet
