name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: Everything, with GCC
            run: .ci/run
          - name: The quick suites, with Clang
            run: CXX=clang++-19 CC=clang-19 ./test
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/in-debian
        with:
          run: ${{ matrix.run }}

  action:
    name: The Action, from its source
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./
        with:
          path: examples/*.whl
          machines: a100,h100
      - name: The same wheel has no code for a T4
        id: turing
        uses: ./
        continue-on-error: true
        with:
          path: examples/*.whl
          machines: t4
          args: --no-github
      - if: steps.turing.outcome != 'failure'
        run: exit 1
