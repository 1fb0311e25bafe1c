# Save as .gitlab-ci.yml, in place of gate-gitlab-ci.yml. With both, every merge request pays for its tests twice.
test:
  image: python:3.13
  before_script:
    - apt-get update -q && apt-get install -qy jq
  timeout: 30m
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $COLLECT != "true"
  script:
    - pip install -r requirements.txt pytest-reportlog
    # MODEL is a CI/CD variable of the project: the one place that names the model.
    # CI_JOB_NAME tells parallel nodes and matrix legs apart, as in "test 2/3".
    - |
      mkdir -p reports
      branch=${CI_MERGE_REQUEST_IID:+merge-requests/$CI_MERGE_REQUEST_IID}
      jq -n --arg job "$CI_JOB_NAME" --arg branch "${branch:-$CI_COMMIT_REF_NAME}" \
        --arg commit "$(git rev-parse HEAD)" --arg tree "$(git rev-parse HEAD:)" \
        --arg model "$MODEL" '$ARGS.named' > reports/run.json
    # Stopped before the job's own limit, pytest still writes its report.
    - timeout -s INT -k 1m 25m pytest --junitxml=reports/junit.xml --report-log=reports/pytest.jsonl
  artifacts:
    when: always
    paths: [reports/]
    reports:
      junit: reports/junit.xml # For GitLab's own page of tests.
    expire_in: 30 days
