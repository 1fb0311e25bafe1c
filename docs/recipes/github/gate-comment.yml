# Optional. Save it beside gate.yml, and it keeps one comment on each pull request, with the verdict.
# It can write, so it must never check out or run the pull request's code.
name: Gate comment

on:
  workflow_run:
    workflows: [Gate]
    types: [in_progress, completed] # A new run or a re-run takes the old verdict down.

permissions:
  actions: read
  pull-requests: write

jobs:
  comment:
    if: github.event.workflow_run.event == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    concurrency:
      group: gate-comment-${{ github.event.workflow_run.head_sha }}
      queue: max
    steps:
      - shell: bash
        run: |
          api='repos/{owner}/{repo}'
          # Events can arrive out of order, so ask how the run stands now.
          now=$(gh api "$api/actions/runs/$RUN" | jq -r '"\(.run_attempt) \(.conclusion // "running") \(.html_url)"')
          read -r attempt result url <<< "$now"
          # The event names no pull request for a fork.
          pulls=$(gh api --paginate "$api/pulls?per_page=100" |
            jq '.[] | select(.head.sha == env.SHA and .head.repo.id == (env.FROM | tonumber)).number')
          for pull in $pulls; do
            if [ "$result" != running ] && gh run download "$RUN" --name "verdict-$pull-$attempt" --dir "$pull"; then
              echo "<!-- flakebook -->"$'\n'"**Gate: $result** for $SHA ([run]($url))"$'\n' > comment.md
              # The pull request wrote this file. Indented, it is shown as plain text.
              jq -Rrs 'gsub("\r"; "") | split("\n") | map(select(test("^```") | not) | "    " + ltrimstr("### "))
                | join("\n")[:60000]' "$pull/verdict.md" >> comment.md || true
            else
              echo "<!-- flakebook -->"$'\n'"**Gate: no verdict** for $SHA. See [the run]($url)." > comment.md
            fi
            old=$(gh api --paginate "$api/issues/$pull/comments" | jq -s '
              map(.[] | select(.user.login == "github-actions[bot]")
                | select(.body | startswith("<!-- flakebook -->")))[0].id // empty')
            if [ -n "$old" ]; then
              gh api --method PATCH "$api/issues/comments/$old" -F body=@comment.md
            else
              gh api --method POST "$api/issues/$pull/comments" -F body=@comment.md
            fi
          done
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          RUN: ${{ github.event.workflow_run.id }}
          SHA: ${{ github.event.workflow_run.head_sha }}
          FROM: ${{ github.event.workflow_run.head_repository.id }}
