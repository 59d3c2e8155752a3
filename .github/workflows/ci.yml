name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # The last is the default. 3.13 runs the tests of the newer game packages.
          python-version: |
            3.13
            ${{ matrix.python }}
      - run: bash .ci/run

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python -m pip install cibuildwheel
      - run: python -m cibuildwheel --output-dir wheelhouse
        env:
          CIBW_BUILD: cp311-* # one stable-ABI wheel serves every later Python
          CIBW_SKIP: "*musllinux*"
          CIBW_ARCHS: auto64
      - name: Train and replay with the wheel
        shell: bash
        run: |
          python -m pip install wheelhouse/*.whl
          mario-ppo replay tests/data/replays/1-1.json --backend native | grep cleared
          mario-ppo train --backend native --total-steps 5000
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: wheelhouse/*.whl
