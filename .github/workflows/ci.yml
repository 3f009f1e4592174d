name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: mamba-org/setup-micromamba@v2
      - name: Let the tests make user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  other:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked --lib
      - run: cargo install --locked --debug --path .
      - run: tabs demo
      - run: sh .github/smoke.sh
      # The steps above have used the system's own tools. The tests' shell lines use GNU's, which Git Bash has.
      - name: Install the GNU tools
        if: runner.os == 'macOS'
        run: |
          brew install bash coreutils findutils gnu-sed gnu-tar util-linux
          for tool in coreutils findutils gnu-sed gnu-tar; do echo "$(brew --prefix "$tool")/libexec/gnubin"; done >>"$GITHUB_PATH"
          echo "$(brew --prefix util-linux)/bin" >>"$GITHUB_PATH"
      - run: cargo test --locked --test tabs
