# Save as .github/workflows/tests.yml, in place of gate.yml. With both, every pull request pays for its tests twice.
name: Tests

on:
  pull_request:
  merge_group: # Or a merge queue would wait for ever.
  push:
    branches: [main]

permissions:
  contents: read

env:
  MODEL: ${{ vars.MODEL }} # A repository variable: the one place that names the model.

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      JOB: test # With a matrix, add each of its values here, and set fail-fast to false.
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt pytest-reportlog
      - name: Write run.json
        shell: bash
        env:
          # A pull request goes by its number, since a fork's branch may be called main.
          PULL: ${{ github.event.pull_request.number }}
        run: |
          mkdir -p reports
          branch=${PULL:+pull/$PULL}
          jq -n --arg run "$GITHUB_RUN_ID.$GITHUB_RUN_ATTEMPT" --arg job "$JOB" \
            --arg commit "$(git rev-parse HEAD)" --arg tree "$(git rev-parse HEAD:)" \
            --arg branch "${branch:-$GITHUB_REF_NAME}" --arg model "$MODEL" \
            '$ARGS.named' > reports/run.json
      # Stopped before the job's own limit, pytest still writes its report.
      - run: timeout -s INT -k 1m 25m pytest --junitxml=reports/junit.xml --report-log=reports/pytest.jsonl
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/upload-artifact@v7
        if: always() # After a failure or a timeout too.
        with:
          name: reports-${{ env.JOB }}-${{ github.run_attempt }}
          path: reports/
