# Add this file to compose.yaml to read the host's GPUs. It has its own project
# name, so that the demo's series stay out of its Prometheus.
name: gpupulse

services:
  exporter:
    command: [serve, --state.dir=/var/lib/gpupulse_exporter]
    volumes:
      - state:/var/lib/gpupulse_exporter
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu, utility]

volumes:
  state:
