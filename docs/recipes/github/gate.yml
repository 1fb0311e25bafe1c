# Save as .github/workflows/gate.yml. It needs the secret OPENAI_API_KEY and the variable MODEL.
# The cache and the reports hold your tests' prompts and replies. Anyone who can open a pull request can read them.
name: Gate

on:
  pull_request:
  merge_group:
  push:
  schedule:
    - cron: "23 3 * * *" # Notices drift, and keeps the cache, which expires after 7 days unused.

permissions:
  contents: read

jobs:
  gate:
    # Require the check `gate`. A skipped job counts as passed, so a push gets another name.
    name: ${{ github.event_name == 'push' && 'push' || 'gate' }}
    if: github.event_name != 'push' || github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      FLAKEBOOK_ON: ${{ (github.event_name == 'push' || github.event_name == 'schedule') && 'main' || 'change' }}
      STATE: flakebook-${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v5
        with: { fetch-depth: 0, persist-credentials: false }
      - uses: actions/cache/restore@v5
        with: { path: .flakebook, key: "${{ env.STATE }}", restore-keys: flakebook- }
      - uses: actions/setup-python@v6
        with: { python-version: "3.13" }
      - run: pip install -r requirements.txt
      - run: >-
          pip install --upgrade SITE-URL/wheels/pytest_flakebook.tar.gz
          || { echo "If no runner can reach that address, commit the archives and install them by path."; exit 1; }
      - run: pip install --upgrade SITE-URL/wheels/flakebook.tar.gz
      - name: Judge
        run: |
          if [ "$NO_SECRETS" = true ]; then # A fork or Dependabot. A fork gets no variables either.
            OPENAI_API_KEY=${OPENAI_API_KEY:-flakebook-no-key}
            MODEL=${MODEL:-$(jq -rn 'first(inputs | .record.variables.MODEL // empty)' .flakebook/*.json || true)}
          fi
          : "${OPENAI_API_KEY:?the repository has no secret of this name}"
          mkdir -p "$REPORTS"
          jq -n '{run: "\(env.GITHUB_RUN_ID).\(env.GITHUB_RUN_ATTEMPT)", job: "gate", commit: env.GITHUB_SHA,
            branch: env.GITHUB_REF_NAME, model: env.MODEL}' > "$REPORTS/run.json"
          trap 'cat "$RUNNER_TEMP/verdict.md" >> "$GITHUB_STEP_SUMMARY"' EXIT
          flakebook gate --base "${QUEUE_FOR#refs/heads/}" --comment "$RUNNER_TEMP/verdict.md" -- \
            pytest --junitxml="$REPORTS/junit.xml"
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          MODEL: ${{ vars.MODEL }}
          NO_SECRETS: ${{ github.event_name == 'pull_request' && github.secret_source != 'Actions' }}
          QUEUE_FOR: ${{ github.event.merge_group.base_ref }}
          REPORTS: ${{ runner.temp }}/reports
      - uses: actions/cache/save@v5
        if: always() && env.FLAKEBOOK_ON == 'main' # When it is red too.
        with: { path: .flakebook, key: "${{ env.STATE }}" }
      - uses: actions/upload-artifact@v7 # For a history. A pull request's report would count replays as real runs.
        if: always() && env.FLAKEBOOK_ON == 'main'
        with: { name: "reports-gate-${{ github.run_attempt }}", path: "${{ runner.temp }}/reports" }
      - uses: actions/upload-artifact@v7 # Only gate-comment.yml needs this.
        if: always()
        with: { name: "verdict-${{ github.event.number }}-${{ github.run_attempt }}", path: "${{ runner.temp }}/verdict.md" }
