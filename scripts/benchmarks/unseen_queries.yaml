# Queries that a model wrote without sight of the site, under the pages that answer them (model-labelled).
# They measure the search, so never tune the synonyms on them.
cheat-sheet:
- red build
- best practises
- troubelshooting
- flaky test
guides/agents:
- agnet skips tool call
- tool calls
- agent infinite loop
- pass@k
- GraphRecursionError
- multi-turn conversation
- MCP server tests
- pass^k
- agent calls tools in different order
guides/bisecting:
- git bisect flaky
guides/budget:
- team policy template
- who owns flaky tests
- 200 tests one always fails
- explain to my manager
- error budget
guides/case_study:
- do retries hide bugs
guides/cost:
- token usage per test
- tests are burning our API budget
- cost
guides/dashboard:
- flakyness report
- flake rate
- confidence interval
- dashbaord
guides/determinism:
- nondeterminsm
- why do I get different answers with the same prompt
- temperature 0
guides/diff:
- A/B test models
- sample size
- model upgrade
- compare two prompts
- did my prompt change make it worse
- mcnemar
- model depreciated
- statistical signifigance
guides/freezing:
- mock streaming SSE
- block network in tests
- langchain fake model
- silent model update
- stale casettes
- should I mock the LLM or call the real one
- vcrpy
- record and replay
- mock openai
- slow test suite
- nightly run
- monkeypach
- pytest markers
- redact keys from recordings
guides/gate:
- regresion gate
- silent model update
- merge queue
- non-deterministic
- gitlab ci
- nightly run
- PR comment with results
- only run when prompts change
- classifier label flips
- secrets on fork PRs
- githib workflow yaml
- exit codes
- flaky test
- main is broken but nobody changed anything
guides/hard_soft:
- guardrail tests must never fail
- reasoning model temperature not supported
- empty response
- evals vs unit tests
- date in prompt
guides/judge:
- LLM-as-a-judge
- judge gives different scores
- llm judgement wrong
- calibrate judge against humans
- ragas faithfulness NaN
guides/local_ci:
- behaviour changed after sdk upgrade
- diff passing and failing runs
- passes locally fails in CI
- flakey only in the afternoon
- can't reproduce failure
- date in prompt
guides/no_answer:
- pytest-xdist
- 401 invalid api key
- bedrock ThrottlingException
- limit concurency
- paralell runs share api key
- azure content filter
- stream cut off
- model depreciated
- ratelimit
- model_not_found
- 503 service unavailable
- flakey only in the afternoon
- timeout
- Test timed out in 5000ms
- secrets on fork PRs
- skip if no api key
guides/properties:
- pydantic ValidationError
- exact match too strict
- citations missing
- property-based testing
- treshold
- 'SyntaxError: Unexpected token ''`'''
- non-deterministic
- snapshot tests
- invalid json
- zod
- semantic similarity
- retriever or generator
- normalise whitespace and case
- json schmea
- structured outputs
- 'JSONDecodeError: Expecting value: line 1 column 1 (char 0)'
- what should I assert
- retreival recall
guides/provider:
- diff passing and failing runs
- race condition
- can't reproduce failure
- root cause
- main is broken but nobody changed anything
guides/proving:
- how do I know my fix worked
guides/quarantine:
- who owns flaky tests
- quarantine
- quarentine expiry
- when to delete a test
guides/regression:
- behaviour changed after sdk upgrade
- did my prompt change make it worse
- red build
- troubelshooting
guides/retries:
- retry only on api errors
- tenacity
- rerun failed tests
- vitest retry vs repeats
- how many retries is too many
- pytest-rerunfailures
- stream cut off
- 503 service unavailable
- jest.retryTimes
- exponental backoff
- retyr decorator
- do retries hide bugs
guides/voting:
- sample size
- vitest retry vs repeats
- stop early sequential test
- how many times should I run each test
- best of 3
- pass rate threshold
- classifier label flips
recipes:
- gitlab ci
- PR comment with results
- githib workflow yaml
reference/commands:
- exit codes
reference/formats:
- deepeval
- junit xml
- promptfoo
reference/gate:
- vercel ai sdk
reference/limits:
- PII in test logs
reference/methods:
- confidence interval
- mcnemar
reference/plugin:
- pytest markers
reference/provider-errors:
- bedrock ThrottlingException
- azure content filter
reference/store:
- store test history
- PII in test logs
reference/typescript:
- vitest setup
- vercel ai sdk
start:
- regresion gate
- vitest setup
- getting started
- flaky test
your-history/ci:
- gitlab ci
- githib workflow yaml
your-history/keeping:
- store test history
- PII in test logs
your-history/report:
- flakyness report
your-history/reporters:
- junit xml
- promptfoo
