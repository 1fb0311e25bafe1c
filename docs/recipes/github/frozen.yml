name: Tests

on:
  pull_request:
  merge_group: # Or a merge queue would wait for ever.
  push:
    branches: [main]
  schedule:
    - cron: "23 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

# The model is named in a committed file, .model. A repository variable would not do:
# forks get none, and the name must change in the same commit as the stored answers.
jobs:
  # Make this the required check. It has no key, so it passes on forks too.
  frozen:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt
      - run: model=$(cat .model) && echo "MODEL=$model" >> "$GITHUB_ENV"
      - run: pytest -m "not live" --record-mode=none --block-network

  # Blocks nothing. If no test is marked live, pytest exits with 5 and the job fails.
  drift:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt
      - run: model=$(cat .model) && echo "MODEL=$model" >> "$GITHUB_ENV"
      - name: Write run.json
        run: |
          mkdir -p reports
          jq -n --arg run "$GITHUB_RUN_ID.$GITHUB_RUN_ATTEMPT" --arg job "$GITHUB_JOB" \
            --arg commit "$(git rev-parse HEAD)" --arg tree "$(git rev-parse HEAD:)" \
            --arg branch "$GITHUB_REF_NAME" --arg model "$MODEL" \
            '$ARGS.named' > reports/run.json
      # Stopped before the job's own limit, pytest still writes its report.
      - run: timeout -s INT -k 1m 25m pytest -m live --disable-recording --junitxml=reports/junit.xml
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/upload-artifact@v7
        if: always() # After a failure or a timeout too.
        with:
          name: reports-drift-${{ github.run_attempt }}
          path: reports/
