name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  packages:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install -y musl-tools bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: rustup update stable && rustup target add ${{ matrix.target }} && pipx install maturin==1.17.3
      - run: scripts/package ${{ matrix.target }} dist
      - if: matrix.target == 'x86_64-unknown-linux-musl'
        run: scripts/try-packages dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*

  publish:
    needs: packages
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      id-token: write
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
          cd dist && sha256sum ./*.tar.gz ./*.whl ./*.tgz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" dist/* --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
      # Each registry must first be told to trust this workflow.
      - if: vars.PUBLISH_TO_PYPI == 'true'
        run: pipx run uv publish dist/*.whl
      - if: vars.PUBLISH_TO_NPM == 'true'
        run: |
          for package in ./dist/takeover-cli-[a-z]*.tgz ./dist/takeover-cli-[0-9]*.tgz; do npx npm@11 publish "$package"; done
