# Optional. Save as .github/workflows/collect.yml, with fetch-reports.sh in .github/. It runs no tests.
name: Collect test reports

on:
  schedule:
    - cron: "41 4 * * *"
  workflow_dispatch:
  # "Re-run all jobs" discards a run's artifacts, so fetch a failure's at once.
  workflow_run:
    workflows: [Gate, Tests]
    types: [completed]

permissions:
  actions: read
  contents: write

jobs:
  collect:
    if: github.event.workflow_run.conclusion != 'success'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    concurrency:
      group: test-history # Runs take turns.
      queue: max # Or a new run would cancel the one that is waiting. actionlint 1.7.12 does not know this key.
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: >-
          pip install --upgrade SITE-URL/wheels/flakebook.tar.gz
          || { echo "If no runner can reach that address, commit the archive and install it by path."; exit 1; }
      - name: Open the history's branch
        run: |
          git worktree add --detach --no-checkout kept
          if git ls-remote --exit-code origin refs/heads/test-history; then
            git fetch --depth=1 origin test-history:test-history
            git -C kept switch --force test-history
          else
            git -C kept switch --orphan test-history
          fi
      - run: bash .github/fetch-reports.sh "$RUNNER_TEMP/fetched"
        env:
          GH_TOKEN: ${{ github.token }}
          SEEN: kept/artifacts.seen
          LIMIT: 500 # The token allows 1,000 requests an hour.
      - name: Collect and push
        run: |
          [ -n "$(ls "$RUNNER_TEMP/fetched")" ] || exit 0
          flakebook collect "$RUNNER_TEMP/fetched" --no-messages --into kept/history
          git -C kept add .
          git -C kept -c user.name=CI -c user.email=ci@example.invalid \
            commit -m "Collect test reports"
          git push origin test-history
      - name: Write the report and the job summary
        run: |
          [ -d kept/history ] || { echo "No reports were found. Let your tests run on main first."; exit 1; }
          mkdir "$RUNNER_TEMP/dashboard"
          flakebook report kept/history -o "$RUNNER_TEMP/dashboard/index.html" --summary "$GITHUB_STEP_SUMMARY"
          flakebook rank kept/history --format markdown --limit 10 >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-pages-artifact@v5
        with:
          path: ${{ runner.temp }}/dashboard
          retention-days: 7

  publish:
    # A Pages site may be public even if the repository is private, and the report
    # shows test names and any stored messages. This also replaces any existing site.
    if: vars.PUBLISH_DASHBOARD == 'true'
    needs: collect
    runs-on: ubuntu-latest
    timeout-minutes: 15
    concurrency:
      group: flake-dashboard
      queue: max
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
