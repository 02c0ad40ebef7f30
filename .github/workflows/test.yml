name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: tools/requirements*.txt
      - name: Install sclite, which scores are compared with
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends sctk
      # Tests that need real video or a Slurm cluster skip here, and say so.
      - run: tools/test.sh --full
        env:
          PYTHON: python
