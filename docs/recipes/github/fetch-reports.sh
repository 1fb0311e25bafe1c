#!/usr/bin/env bash
# Usage, inside a clone: bash fetch-reports.sh FOLDER [PREFIX]
# Downloads the newest LIMIT artifacts whose names start with PREFIX. Needs gh and jq.
# Ids in the file SEEN are passed over, and each one fetched is added to it.
set -euo pipefail
folder=${1:?name a folder to download into}
seen=${SEEN:-${folder%/}.seen}
api='repos/{owner}/{repo}/actions/artifacts'
mkdir -p "$folder"
touch "$seen"

wanted=$(gh api --paginate "$api?per_page=100" |
  jq -cs --arg prefix "${2-reports-}" --argjson limit "${LIMIT:-200}" \
    --slurpfile seen "$seen" '
    ($seen | INDEX(.)) as $had
    | map(.artifacts[]
      | select((.name | startswith($prefix)) and (.expired or $had["\(.id)"] | not))
      # A fork decides what its artifacts say, so those are left out.
      | select(.workflow_run | . and .head_repository_id == .repository_id))
    | unique_by(.id) | sort_by(.created_at) | reverse | .[:$limit][]')

fetched=0 failed=0
while read -r artifact; do
  [ -n "$artifact" ] || continue
  id=$(jq .id <<< "$artifact")
  mkdir -p "$folder/$id"
  if gh api "$api/$id/zip" < /dev/null > "$folder/$id/artifact.zip"; then
    # For an artifact with no run.json of its own. One inside it outranks this.
    jq '{job: .name} + (.workflow_run | {run: .id, commit: .head_sha,
      branch: .head_branch})' <<< "$artifact" > "$folder/$id/run.json"
    echo "$id" >> "$seen"
    fetched=$((fetched + 1))
  else
    rm -r "${folder:?}/$id"
    failed=$((failed + 1))
  fi
done <<< "$wanted"

echo "Artifacts fetched: $fetched. Failed, and left for next time: $failed."
[ "$fetched" -gt 0 ] || [ "$failed" -eq 0 ]
