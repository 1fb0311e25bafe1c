# What readers type into the search, by the page that must be among the first three results.
# A query under several pages may find any of them. To fix a miss, add to scripts/site/synonyms.yaml.
guides/no_answer:
  - '429'
  - rate limit
  - 'openai.RateLimitError: Error code: 429'
  - insufficient_quota
  - You exceeded your current quota
  - 'AuthenticationError: 401 Incorrect API key'
  - 529 overloaded
  - 'Error code: 529 - {"type": "overloaded_error", "request_id": "req_011CSHo"}'
  - APITimeoutError
  - Test timed out in 5000ms
  - missing API key fork
  - overloaded_error 529
  - APIConnectionError
  - finish_reason length
  - 'RateLimitError: Rate limit reached for gpt-4o'
  - ECONNRESET
  - max_retries sdk
  - Exceeded timeout of 5000 ms for a test
  - Retry-After header
  - model refuses sometimes
  - provider outage
  - test hangs forever
  - RESOURCE_EXHAUSTED gemini
guides/regression:
  - pull request
  - flake or regression
  - did I break it
  - flakebook check --history
  - everyone just clicks re-run
  - intermitent failures
  - score dropped from 92% to 88%
  - regression or noise
  - on-call runbook
guides/gate:
  - LLM
  - flaky LLM tests
  - judge against main
  - everyone just clicks re-run
  - false alarm rate
  - baseline
  - release checklist
  - cache responses
  - github actions
guides/determinism:
  - temperature 0
  - non-deterministic
  - seed
  - nondeterministic
  - vllm batch invariance
  - reproducability
  - system_fingerprint
  - top_p
  - pin model version
guides/bisecting:
  - bisect
  - git bisect
  - which commit
guides/freezing:
  - mock
  - mock the LLM
  - VCR cassette
  - record and replay
  - reproducability
  - mock tools
  - mocking
  - drift
  - nock fetch not intercepted
  - CannotOverwriteExistingCassetteException
  - cache responses
guides/properties:
  - snapshot
  - toMatchSnapshot
  - exact match
  - JSONDecodeError
  - structured output
  - finish_reason length
  - ambiguous prompt
  - answers in wrong language
  - testing genrated code
  - RAG
  - brittle assertoins
  - summarization tests
  - halucination test
  - regex assertion
  - missing fields
  - toMatchSnapshot keeps failing
  - OutputParserException
guides/retries:
  - calculator
  - pytest.mark.flaky
  - pytest-rerunfailures
  - how many retries
  - jest.retryTimes
  - exponential backoff
  - --reruns
  - pytest --lf
  - --last-failed
  - last failed
  - everyone just clicks re-run
  - max_retries sdk
  - Retry-After header
  - side effects on retry
  - retries
guides/voting:
  - 3 of 5 must pass
  - majority vote
  - prompt injection test flaky
guides/quarantine:
  - quarantine
  - xfail
  - skip flaky test
  - disable flaky test
  - non-blocking check
  - jenkins unstable build
guides/local_ci:
  - passes locally
  - works on my machine
  - system_fingerprint
  - what to log
  - top_p
  - litellm fallback
  - pin model version
guides/judge:
  - LLM as a judge
  - position bias
  - G-Eval variance
  - summarization tests
  - halucination test
  - grader rubric
  - which model for the judge
guides/diff:
  - compare two prompts
  - sample size
  - model upgrade
  - switching from openai to claude
  - release checklist
  - score dropped from 92% to 88%
  - cheaper model in CI
  - regression or noise
guides/cost:
  - tokens
  - tests cost
  - cheaper model in CI
  - batch api
  - spending cap per run
guides/provider:
  - provider or my code
  - is it the model or my code
  - what to log
  - litellm fallback
  - OutputParserException
guides/proving:
  - did the fix work
  - wilson score
guides/hard_soft:
  - soft assertion
  - prompt injection test flaky
  - ambiguous prompt
  - answers in wrong language
  - non-blocking check
  - system_fingerprint
  - what to log
  - model refuses sometimes
  - top_p
  - pin model version
  - seed
guides/dashboard:
  - flaky trend dashboard
  - track flakiness over time
  - datadog flaky tests
  - drift
guides/budget:
  - acceptable flake rate
  - everyone just clicks re-run
  - false alarm rate
guides/fix_first:
  - fix first
  - intermitent failures
  - find the flakiest tests
  - wilson score
guides/grouping:
  - group failure messages
  - categorise failures
  - provider outage
guides/case_study:
  - retry hid a defect
guides/nightly:
  - nightly evals always red
  - drift
  - on-call runbook
start:
  - flakebook gate
  - install
  - quickstart pytest
your-history/ci:
  - jenkins
  - jenkins unstable build
  - github actions
reference/glossary:
  - flakey
  - glosary
guides/agents:
  - pass@k
  - pass^k
  - multi-step test
  - wrong tool selected
  - mock tools
  - side effects on retry
  - simulated user
  - trajectory evaluation
  - agent testing
  - function calling arguments vary
cheat-sheet:
  - intermitent failures
  - release checklist
  - on-call runbook
index:
  - intermitent failures
recipes/index:
  - install
reference/baseline:
  - baseline
reference/gate:
  - sharding
reference/methods:
  - wilson score
reference/provider-errors:
  - overloaded_error 529
  - APIConnectionError
  - finish_reason length
  - ECONNRESET
  - Retry-After header
  - RESOURCE_EXHAUSTED gemini
reference/typescript:
  - typescript example
  - jest
your-history/keeping:
  - track flakiness over time
