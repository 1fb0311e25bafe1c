# Save as .gitlab-ci.yml.
# The artifact of gate-main holds your tests' prompts and replies. Anyone who can see the pipelines can read it.
# Set the variables MODEL and OPENAI_API_KEY (masked, but not protected), and schedule a nightly pipeline.
# If GitLab refuses the job's own token, set API_TOKEN to one with the scope read_api and nothing more.
.gate:
  image: python:3.13
  timeout: 60m
  before_script:
    - apt-get update -q && apt-get install -qy jq
    - pip install -r requirements.txt
    - >-
      pip install --upgrade SITE-URL/wheels/pytest_flakebook.tar.gz
      && pip install --upgrade SITE-URL/wheels/flakebook.tar.gz
      || { echo "If no runner can reach that address, commit the archives and install them by path."; exit 1; }
  script:
    - |
      # A download by branch would skip every red pipeline, so look through main's pipelines, newest first.
      project=${CI_MERGE_REQUEST_PROJECT_ID:-$CI_PROJECT_ID}
      token=${API_TOKEN:+PRIVATE-TOKEN: $API_TOKEN}
      api() { curl -fsSL -H "${token:-JOB-TOKEN: $CI_JOB_TOKEN}" "$CI_API_V4_URL/projects/$project/$1"; }
      pipelines=$(api "pipelines?ref=$CI_DEFAULT_BRANCH&per_page=100")
      # A merge request's branch can have main's name too.
      for id in $(jq '.[] | select(.source | IN("push", "schedule", "web", "api")).id' <<< "$pipelines"); do
        jobs=$(api "pipelines/$id/jobs?include_retried=true&per_page=100")
        job=$(jq 'map(select(.name == "gate-main" and .artifacts_file and (.tag | not)).id) | max // empty' <<< "$jobs")
        [ -z "$job" ] || break
      done
      if [ -n "$job" ]; then
        archive=$(mktemp)
        api "jobs/$job/artifacts" > "$archive"
        python -m zipfile -e "$archive" .
        rm -rf gate-reports # They are the last run's.
        git fetch -q origin "$CI_DEFAULT_BRANCH" || true # The state names its commits.
      fi
    - |
      if [ "$project" != "$CI_PROJECT_ID" ]; then # A fork's pipeline has none of your variables.
        export OPENAI_API_KEY=${OPENAI_API_KEY:-flakebook-no-key}
        export MODEL=${MODEL:-$(jq -rn 'first(inputs | .record.variables.MODEL // empty)' .flakebook/*.json || true)}
      fi
      : "${OPENAI_API_KEY:?this pipeline has no variable of this name}"
      REPORTS=gate-reports
      mkdir "$REPORTS"
      jq -n '{job: "gate", commit: env.CI_COMMIT_SHA, branch: env.CI_COMMIT_REF_NAME, model: env.MODEL}' > "$REPORTS/run.json"
      base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
      flakebook gate --base "$base" --comment verdict.txt -- \
        pytest --junitxml="$REPORTS/junit.xml"

gate:
  extends: .gate
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables: { FLAKEBOOK_ON: change }
  artifacts: { when: always, paths: [verdict.txt], expose_as: flakebook verdict }

gate-main:
  extends: .gate
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $COLLECT != "true"
  variables: { FLAKEBOOK_ON: main }
  resource_group: gate-main # Runs take turns, so each adds to the last one's state.
  # Only main's reports are kept. A merge request's would count replays as real runs.
  artifacts: { when: always, paths: [.flakebook/, gate-reports/], expire_in: 30 days }
