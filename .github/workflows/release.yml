name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  packages:
    runs-on: ubuntu-24.04
    container: docker.io/library/golang:1.26-bookworm
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: test "$GITHUB_REF_NAME" = "v$(cat VERSION)"
      - uses: ./.github/actions/prepare
      - run: apt-get update && apt-get install --yes --no-install-recommends gcc-aarch64-linux-gnu libc6-dev-arm64-cross
      - run: make package && ls dist/*.linux-amd64.tar.gz dist/*.linux-arm64.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: |
            dist/*.tar.gz
            dist/*.deb
            dist/*.rpm
            dist/sha256sums.txt

  publish:
    needs: [test, packages]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: dist
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - name: Log in to the registry
        run: |
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_ENV"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - name: Publish the image
        run: >-
          make image IMAGE="$REGISTRY/gpupulse_exporter:$(cat VERSION)" IMAGE_BUILDER='docker buildx'
          IMAGE_FLAGS='--platform linux/amd64,linux/arm64 --push'
      - name: Publish the chart, with that image as its default
        run: |
          sed -i "s|^  repository: .*|  repository: $REGISTRY/gpupulse_exporter|" deploy/helm/gpupulse-exporter/values.yaml
          helm package deploy/helm/gpupulse-exporter --destination dist
          cd dist
          sha256sum ./*.tgz >>sha256sums.txt
          helm push ./*.tgz "oci://$REGISTRY/charts"
      - name: Publish the archives and packages
        run: |
          awk -v version="$(cat VERSION)" '/^## / { wanted = $2 == version; next } wanted' CHANGELOG.md >notes.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md dist/*
