name: prepare
description: Makes the Go image ready for .ci/run and make package.
runs:
  using: composite
  steps:
    # The checkout belongs to the runner's user, and the build reads its revision.
    - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      shell: bash
    - uses: mamba-org/setup-micromamba@v2
      with:
        micromamba-binary-path: /usr/local/bin/micromamba
        init-shell: none
