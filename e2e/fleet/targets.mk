.PHONY: bench-fleet

# The fleet's figures in docs/figures.md. It takes some minutes and 2 GB of memory.
bench-fleet: tools
	GPUPULSE_FLEET_GPUS=1024 go test -count=1 -v -timeout 30m -run TestFleet/Scale ./e2e/fleet
