# Puts each pull request before takeover's verifiers. It calls no model, and needs no secret.
# Set the repository variable TAKEOVER_INSTALLER to the URL of a release's install.sh, and add your project's toolchain.
name: takeover check

on: pull_request

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install takeover
        run: curl -fsSL "$INSTALLER" | sh && echo "$HOME/.local/bin" >> "$GITHUB_PATH"
        env:
          INSTALLER: ${{ vars.TAKEOVER_INSTALLER }}
      - name: Set up the sandbox
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap socat
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: takeover check "origin/$GITHUB_BASE_REF..HEAD" --require-sandbox
