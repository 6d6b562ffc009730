# Works on plan.md for up to four hours each night, carries on from the night before, and keeps a pull request current.
# The ceilings are totals for the whole plan, not for one night. Each plan is worked once: an edit begins a new run.
#
# Set the repository variable TAKEOVER_INSTALLER to the URL of a release's install.sh, and the secret ANTHROPIC_API_KEY.
# Add your project's toolchain, and allow Actions to create pull requests. The cache holds the run's journal, which other
# workflows can read. GitHub drops a cache after a week unused, and the plan then starts again.
name: takeover nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

concurrency: takeover-nightly

permissions:
  contents: write
  pull-requests: write

jobs:
  work:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    if: vars.TAKEOVER_INSTALLER != ''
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
      - run: npm install --global @anthropic-ai/claude-code
      - id: earlier
        uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/run.tar
          key: takeover-${{ hashFiles('plan.md') }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: takeover-${{ hashFiles('plan.md') }}-
      - name: Work
        id: work
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          TAKEOVER_WEBHOOK: ${{ secrets.TAKEOVER_WEBHOOK }}
        run: |
          until=$(date --date '4 hours' +%H:%M)
          before=0
          # Exit codes from 3 up are a brake, a stop or a question, after which there is still work to keep.
          if [ -e "$RUNNER_TEMP/run.tar" ]; then
            before=$(takeover import "$RUNNER_TEMP/run.tar" --json | jq .cycles)
            takeover resume --max-usd 40 --max-cycles 30 --until "$until" || [ $? -ge 3 ]
          else
            takeover run --plan plan.md --max-usd 40 --max-cycles 30 --until "$until" --require-sandbox --yes || [ $? -ge 3 ]
          fi
          echo "cycles=$(($(takeover status --json | jq .cycles) - before))" >> "$GITHUB_OUTPUT"
      - name: Open or update the pull request
        if: steps.work.outputs.cycles > 0
        env:
          # Workflows on a pull request that this token opens wait for a person's approval. A token of your own, in the
          # secret TAKEOVER_GITHUB_TOKEN, lets them start by themselves.
          GH_TOKEN: ${{ secrets.TAKEOVER_GITHUB_TOKEN || github.token }}
        run: |
          gh auth setup-git
          # It exits 2 while there is no change to propose.
          takeover accept --pr || [ $? = 2 ]
      - if: always()
        run: |
          takeover report --markdown >> "$GITHUB_STEP_SUMMARY"
          takeover export "$RUNNER_TEMP/run.tar"
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: ${{ runner.temp }}/run.tar
          key: ${{ steps.earlier.outputs.cache-primary-key }}
