# Optional. Add this job to the end of .gitlab-ci.yml. It runs no tests.
collect:
  image: python:3.13
  before_script:
    - apt-get update -q && apt-get install -qy jq
  rules:
    - if: $COLLECT == "true"
  resource_group: test-history # Runs take turns.
  script:
    - >-
      pip install --upgrade SITE-URL/wheels/flakebook.tar.gz
      || { echo "If no runner can reach that address, commit the archive and install it by path."; exit 1; }
    - |
      set -o pipefail
      get() {
        curl -fsSL -H "Authorization: Bearer $API_TOKEN" \
          "$CI_API_V4_URL/projects/$CI_PROJECT_ID/$1"
      }
      list() {
        for ((page = 1; ; page++)); do
          items=$(get "$1&per_page=100&page=$page" | jq -c '.[]') || return
          [ -n "$items" ] || return 0
          echo "$items"
        done
      }
      mkdir fetched
      since=$(date -ud "${DAYS:-3} days ago" +%FT%TZ)
      pipelines=$(list "pipelines?updated_after=$since" | jq .id)
      for pipeline in $pipelines; do
        # A retry is a new job with the old name. The second goes into run PIPELINE.2.
        list "pipelines/$pipeline/jobs?include_retried=true" | jq -rs '
          group_by(.name)[] | sort_by(.id) | to_entries[]
          | select(.value | .artifacts_file and (.name | startswith("test") or . == "gate-main"))
          | "\(.value.id) \(.key + 1)"' > jobs.txt
        while read -r job attempt; do
          mkdir -p "fetched/$job"
          echo "{\"run\": \"$pipeline.$attempt\"}" > "fetched/$job/run.json"
          get "jobs/$job/artifacts" > "fetched/$job/artifact.zip" || rm -r "fetched/$job"
        done < jobs.txt
      done
    - |
      [ -n "$(ls fetched)" ] || exit 0
      git clone --depth=1 "$HISTORY_GIT" kept
      flakebook collect fetched --no-messages --into kept/history
      cd kept
      git add .
      git -c user.name=CI -c user.email=ci@example.invalid \
        commit --allow-empty -m "Collect test reports"
      git push origin HEAD
