apiVersion: v2
name: gpupulse-exporter
description: Prometheus exporter for throttling of NVIDIA GPUs
type: application
version: 0.3.0
appVersion: 0.3.0
keywords: [prometheus, exporter, nvidia, gpu]
