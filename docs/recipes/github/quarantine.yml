name: Tests

on:
  pull_request:
  merge_group: # Or a merge queue would wait for ever.
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  MODEL: ${{ vars.MODEL }} # A repository variable: the one place that names the model.

jobs:
  # Name this job, and only this one, in the branch's protection rule.
  required:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt
      - name: Write run.json
        env:
          # A pull request goes by its number, since a fork's branch may be called main.
          PULL: ${{ github.event.pull_request.number }}
        run: |
          mkdir -p reports
          branch=${PULL:+pull/$PULL}
          jq -n --arg run "$GITHUB_RUN_ID.$GITHUB_RUN_ATTEMPT" --arg job "$GITHUB_JOB" \
            --arg commit "$(git rev-parse HEAD)" --arg tree "$(git rev-parse HEAD:)" \
            --arg branch "${branch:-$GITHUB_REF_NAME}" --arg model "$MODEL" \
            '$ARGS.named' > reports/run.json
      # An expired or overfull quarantine fails here too, though its tests do not run.
      # Stopped before the job's own limit, pytest still writes its report.
      - run: timeout -s INT -k 1m 25m pytest -m "not quarantine" --junitxml=reports/junit.xml
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/upload-artifact@v7
        if: always() # After a failure or a timeout too.
        with:
          name: reports-required-${{ github.run_attempt }}
          path: reports/

  nightly:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt
      - name: Write run.json
        run: |
          mkdir -p reports
          jq -n --arg run "$GITHUB_RUN_ID.$GITHUB_RUN_ATTEMPT" --arg job "$GITHUB_JOB" \
            --arg commit "$(git rev-parse HEAD)" --arg tree "$(git rev-parse HEAD:)" \
            --arg branch "$GITHUB_REF_NAME" --arg model "$MODEL" \
            '$ARGS.named' > reports/run.json
      # pytest exits with 5 if it selects no tests. Let that fail the job, and remove
      # the job when the last test has left quarantine.
      # Stopped before the job's own limit, pytest still writes its report.
      - run: timeout -s INT -k 1m 25m pytest -m quarantine --junitxml=reports/junit.xml
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      # Without this, a revoked key would leave the job green and measuring nothing.
      - name: Check that some test got an answer
        run: grep -Eq 'outcome&quot;. &quot;(passed|failed)' reports/junit.xml
      - uses: actions/upload-artifact@v7
        if: always() # After a failure or a timeout too.
        with:
          name: reports-nightly-${{ github.run_attempt }}
          path: reports/
