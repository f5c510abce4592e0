---
name: test

"on":
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      real-servers:
        description: Also run on Ubuntu images, against NVIDIA's and PyTorch's own servers
        type: boolean
        default: false

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # constraints.txt gives the first ansible-core 2.17, and the second the newest.
        python: ["3.10", "3.14"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run

  full:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0  # test_upgrade.py runs earlier releases.
          persist-credentials: false
      - name: Make room for real toolkits and torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: ./run test --slow --shard "$SHARD/4"

  real-servers:
    if: inputs.real-servers
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        image: ["ubuntu:22.04", "ubuntu:24.04", "ubuntu:26.04"]
        scenario: [no_flags, cuda_11_7]
    env:
      LAB_IMAGE: ${{ matrix.image }}
      LAB_REAL_SERVERS: "1"
      SCENARIO: ${{ matrix.scenario }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Make room for a toolkit and torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: ./run test --full "tests/scenarios/test_molecule.py::test_scenario[$SCENARIO]"
