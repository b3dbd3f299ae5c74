name: tests
on: [push, pull_request]
permissions:
  contents: read

jobs:
  everything:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: .ci/run

  # Installs as a user does, then trains and judges outside the checkout.
  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: python -m pip install .
      - run: sim2real train experiment=smoke
        working-directory: ${{ runner.temp }}
      - run: sim2real eval velocity physics=aba
        working-directory: ${{ runner.temp }}
