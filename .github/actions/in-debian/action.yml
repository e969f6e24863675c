# The tests are made for Debian 12 and for root: they pin its packages, and make mounts and images.
# A job's own `container` would not let the runner's disk be cleared first.
name: Run in Debian
description: Run commands as root in Debian 12, in the checkout, with micromamba and room on the disk

inputs:
  run:
    description: The commands, for bash
    required: true

runs:
  using: composite
  steps:
    - name: Clear the disk
      shell: bash
      run: |
        sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/local/julia* /usr/lib/jvm \
          /usr/share/dotnet /usr/share/swift /opt/ghc /opt/hostedtoolcache/CodeQL
        docker image prune --all --force
        df -h .

    - uses: mamba-org/setup-micromamba@v2
      with:
        micromamba-binary-path: ${{ runner.temp }}/micromamba
        init-shell: none
        post-cleanup: none

    - name: Run
      shell: bash
      env:
        COMMANDS: ${{ inputs.run }}
      run: |
        docker run --rm --init --privileged --env LANG=C.UTF-8 --workdir /willrun \
          --volume "$GITHUB_WORKSPACE:/willrun" \
          --volume "$RUNNER_TEMP/micromamba:/usr/local/bin/micromamba:ro" \
          debian:12 bash -euo pipefail -c "
            apt-get update -qq
            apt-get install -y -qq --no-install-recommends ca-certificates git python3
            git config --global --add safe.directory '*'
            $COMMANDS"
