# To learn of a new false alarm before users do.
name: The newest packages

on:
  schedule:
    - cron: 23 4 * * 1
  workflow_dispatch:

permissions:
  contents: read

jobs:
  corpus:
    name: Corpus, batch ${{ matrix.batch }}
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        batch: [review, "1", "2", "3", "4", "5"]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/in-debian
        with:
          run: corpus/run --newest --batch ${{ matrix.batch }}

  torch:
    name: PyTorch
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/in-debian
        with:
          run: |
            export WILLRUN_TORCH=newest
            ./test
            build/venv/bin/python scripts/with_torch.py -m pytest tests/graphs -m slow
