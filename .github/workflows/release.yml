name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  packages:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: scripts/try-packages

  binaries:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-22.04, platform: Linux-x86_64 }
          - { runner: ubuntu-22.04-arm, platform: Linux-aarch64 }
          - { runner: macos-15, platform: Darwin-arm64 }
          - { runner: macos-15-intel, platform: Darwin-x86_64 }
          - { runner: windows-2025, platform: Windows-x86_64 }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable && cargo build --release --locked --package takeover-cli
      - run: scripts/archive target/release ${{ matrix.platform }} dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist/*

  publish:
    needs: [packages, binaries]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Point the installers at this release
        run: |
          downloads=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME
          for installer in install.sh install.ps1; do
            sed "s|@DOWNLOADS@|$downloads|" "installers/$installer" > "dist/$installer"
          done
          cd dist && sha256sum ./*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" dist/* --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
