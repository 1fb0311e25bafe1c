# What readers type into the search, by the page that must be among the first three results.
# A query under several pages may find any of them. To fix a miss, add to scripts/site/synonyms.yaml.
guides/no_answer:
  - "429"
  - rate limit
  - "openai.RateLimitError: Error code: 429"
  - insufficient_quota
  - You exceeded your current quota
  - "AuthenticationError: 401 Incorrect API key"
  - 529 overloaded
  - 'Error code: 529 - {"type": "overloaded_error", "request_id": "req_011CSHo"}'
  - APITimeoutError
  - Test timed out in 5000ms
  - missing API key fork
guides/regression: [pull request, flake or regression, did I break it, flakebook check --history]
guides/gate: [LLM, flaky LLM tests, judge against main]
guides/determinism: [temperature 0, non-deterministic, seed]
guides/bisecting: [bisect, git bisect, which commit]
guides/freezing: [mock, mock the LLM, VCR cassette, record and replay]
guides/properties: [snapshot, toMatchSnapshot, exact match, JSONDecodeError]
guides/retries: [calculator, pytest.mark.flaky, pytest-rerunfailures, how many retries, jest.retryTimes, exponential backoff,
  --reruns, pytest --lf, --last-failed, last failed]
guides/voting: [3 of 5 must pass, majority vote]
guides/quarantine: [quarantine, xfail, skip flaky test]
guides/local_ci: [passes locally, works on my machine]
guides/judge: [LLM as a judge]
guides/diff: [compare two prompts, sample size, model upgrade]
guides/cost: [tokens, tests cost]
guides/provider: [provider or my code]
guides/proving: [did the fix work]
guides/hard_soft: [soft assertion]
guides/dashboard: [flaky trend dashboard]
guides/budget: [acceptable flake rate]
guides/fix_first: [fix first]
guides/grouping: [group failure messages]
guides/case_study: [retry hid a defect]
guides/nightly: [nightly evals always red]
start: [flakebook gate, install]
your-history/ci: [jenkins]
reference/glossary: [flakey]
