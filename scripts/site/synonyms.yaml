# What readers call things, for the search. Phrases are separated by commas.
# Give one spelling: the search ignores case, hyphens, spaces, endings, British spelling and one slip of the finger.

# Words that may stand for one another on any page.
alike:
  - flaky, flake, flakey, flakiness, intermittent, unstable, unreliable, flapping, sporadic, flickering
  - sometimes, occasionally, randomly, intermittently
  - model, LLM, AI, GPT, ChatGPT, language model
  - provider, vendor, OpenAI, Anthropic, Gemini, Claude, Bedrock, Azure
  - reply, answer, response, output, completion
  - test, eval, evaluation
  - fail, failure, red
  - judge, grader, scorer
  - retry, rerun, attempt
  - assertion, check, expect
  - mock, stub, fake
  - cost, price, spend, bill, money, expensive
  - pull request, PR, merge request, MR
  - main, master, trunk
  - CI, pipeline, continuous integration
  - vary, differ, different, inconsistent, variation
  - deterministic, determinism, reproducible, repeatable
  - worse, degrade, degradation, regress, drop
  - disable, skip, mute, ignore
  - compare, comparison, diff
  - settings, configuration, config, options
  - TypeScript, TS, JavaScript, JS, Node
  - error, exception
  - statistics, stats, maths, math
  - pick, choose, select, decide

# For each page, the symptoms, tools and terms that should lead to it, whether or not it uses those words.
pages:
  index: >-
    home, overview, introduction, about flakebook, what is flakebook, table of contents, why are LLM tests flaky,
    causes of flakiness, intermittent failures, random failures, testing LLM applications, testing strategy,
    best practices, flaky tests, flaky AI tests, how to test non-deterministic systems
  start: >-
    quick start, getting started, get started, tutorial, first steps, install, installation, set up, pip install,
    uv add, hello world, minimal example, pytest example, Python example, starter, try it, demo, requirements,
    onboarding, beginner, walkthrough, flakebook gate, how to get started, how to begin, new to this,
    add to an existing project
  cheat-sheet: >-
    checklist, runbook, playbook, on call, triage steps, summary, TLDR, quick reference, one page, rules of thumb,
    formulas, decision tree, troubleshooting, FAQ, best practices, which tool, team policy, release checklist,
    anti-patterns, common mistakes, what to do when a test flakes, how to fix flaky tests, dealing with flaky tests,
    guidelines, tips

  guides/gate: >-
    flaky LLM tests, CI gate, quality gate, merge gate, release gate, eval gate, required check, status check,
    branch protection, block merge, blocking pull requests, unblock merges, merge queue, GitHub Actions workflow,
    run evals in CI, CI/CD pipeline, LLM tests in CI, PR comment, post results on the pull request, judge against main,
    compare with main, baseline, update the baseline, only run when the prompt changes, changed files, affected tests,
    test selection, skip unchanged, cache responses, replay, unrelated change fails, gating, ship criteria, deploy,
    stop rerunning, regression testing, prompt regression tests, verdict, should evals block a pull request,
    fail the build when quality drops, keep CI green, make CI reliable, evals on every commit, pre-merge,
    threshold for merging, catch regressions before merge, docs-only change fails
  guides/regression: >-
    flake or regression, flaky or broken, real failure, real bug, genuine failure, regression or noise, signal or noise,
    bad luck, did I break it, is it my change, my fault, red build, CI is red, build failed, failed on my pull request,
    unrelated failure, passed on rerun, passes the second time, green after rerun, click rerun, safe to merge,
    merge anyway, fails on main too, suddenly failing, started failing, triage, diagnose, debug a flaky test,
    investigate, reproduce a failure, intermittent failure, fails randomly, fails sometimes,
    same commit different result, flowchart, base branch, peeking, flakebook check, flakebook compare,
    I did not touch anything related, did not change anything, no code change, passed yesterday and fails today,
    used to pass, failed once, one-off failure, fluke, is this failure real, should I rerun, blocked PR,
    tell the difference, distinguish, real or random, false failure, pre-existing failure
  guides/no_answer: >-
    rate limit, RateLimitError, rate limit reached, rate limit exceeded, 429, too many requests, throttling,
    ThrottlingException, tokens per minute, requests per minute, TPM, RPM, Retry-After header, RESOURCE_EXHAUSTED,
    quota, insufficient_quota, out of credit, credit balance too low, billing hard limit, 402, 401, 403, unauthorized,
    forbidden, AuthenticationError, PermissionDenied, invalid API key, incorrect API key, missing API key, expired key,
    OPENAI_API_KEY not set, ANTHROPIC_API_KEY, secrets on forks, fork pull request, Dependabot, 404, model not found,
    NotFoundError, deprecated model, retired model, does not exist, 400, BadRequestError, context length exceeded,
    maximum context length, context window, prompt too long, 500, 502, 503, 504, 529, InternalServerError, server error,
    bad gateway, service unavailable, overloaded_error, capacity, provider outage, API down, downtime, status page,
    timeout, timed out, APITimeoutError, ReadTimeout, deadline exceeded, exceeded timeout of 5000 ms, pytest-timeout,
    testTimeout, test hangs, stuck, stalled, never finishes, slow response, latency, cold start, APIConnectionError,
    connection error, connection reset, connection refused, ECONNRESET, ETIMEDOUT, ECONNREFUSED, socket hang up,
    fetch failed, network error, DNS, SSL, empty response, null content, content filter, content policy, safety block,
    moderation, refusal, model refuses, truncated, cut off, finish_reason length, stop_reason, max_tokens, preflight,
    health check, smoke test, fail fast, circuit breaker, pacing, limit concurrency, parallel tests, semaphore,
    xdist workers, infrastructure failure, transient error, API errors, OpenAI is down, Anthropic is down,
    provider is down, server is busy, try again later, degraded service, hitting limits, ran out of credits,
    usage limit, shared API key, API key in CI, secrets not available, external contributors, no response, blank reply,
    empty string, NoneType, undefined content, incomplete answer, takes too long, increase the timeout, job cancelled,
    aborted, AbortError, RemoteProtocolError, Cloudflare, model was removed, deprecation, sunset,
    I cannot help with that, token limit
  guides/local_ci: >-
    passes locally, fails in CI, works on my machine, only fails in CI, only fails on GitHub Actions,
    cannot reproduce locally, fails locally but passes in CI, laptop, environment differences, environment variables,
    dotenv, Docker, container, runner, staging, production differs, different results, different model, wrong endpoint,
    base URL, Azure deployment, region, proxy, gateway, router, fallback model, LiteLLM, OpenRouter, model alias,
    latest, pin the model version, dated snapshot, SDK version, dependency upgrade, lock file, config drift, time zone,
    locale, current date in the prompt, timestamp, stale cache, shared GPU, Mac or Linux, parallel runs, concurrency,
    test order, passes alone but fails in the suite, test isolation, shared state, fingerprint,
    green locally and red in CI, fine on my computer, only on the build server, behaves differently in CI, dev and prod,
    teammate gets different results, Windows, order dependent, test pollution, fails only in parallel,
    fails at certain times of day
  guides/provider: >-
    provider or my code, model or my code, whose fault, blame, our bug or theirs, upstream bug, SDK bug, client bug,
    parser bug, root cause, isolate the cause, debug a failure, reproduce a request, replay a request, raw response,
    capture HTTP traffic, what to log, logging requests and responses, request id, tracing, evidence, support ticket,
    report to the vendor, minimal reproduction, malformed response, streaming, chunks, SSE, partial JSON,
    stream ends early, race condition, async, proxy, gateway, did the provider change the model, silent model update,
    nothing changed but tests fail, is it us or them, is it the API, OpenAI changed something, model got dumber, nerfed,
    behaviour changed overnight, inspect what was sent, see the actual prompt, debug logs, save failing transcripts,
    OpenTelemetry, stream cuts out
  guides/bisecting: >-
    git bisect, bisect run, bisection, noisy bisect, Bayesian bisect, probabilistic bisect, binary search, which commit,
    first bad commit, culprit, find the commit that broke it, which change caused it, which prompt edit,
    when did it start failing, introduced the flakiness, git blame, prompt history, revert, roll back,
    track down a regression, who broke it, narrow down, last good commit, started last week
  guides/proving: >-
    did the fix work, is it fixed, verify a fix, prove a fix, confirm, validate the fix, no longer flaky, still flaky,
    how many clean runs, how many green runs, consecutive passes, passes in a row, zero failures, rule of three,
    upper bound, confidence, before and after, burn in, soak test, stress test, run it 100 times, rare failure,
    close the ticket, how sure, confidence interval, how do I know the flake is gone, went away, stopped failing,
    cannot reproduce any more, passed 20 times, is that enough, enough runs, be sure it is stable,
    check that a new test is stable, stability check, came back
  guides/retries: >-
    how many retries, retry count, retry policy, max retries, automatic retry, rerun failed tests, retry on failure,
    retry until it passes, pytest-rerunfailures, pytest.mark.flaky, flaky decorator, pytest-retry, --reruns, only-rerun,
    pytest --lf, --last-failed, jest.retryTimes, Vitest retry, Playwright retries, Mocha retries, tenacity, stamina,
    exponential backoff, jitter, SDK max_retries, nested retries, retry only on errors, retries hide bugs,
    mask regressions, are retries bad, should I retry, correlated failures, independent attempts, side effects,
    idempotent, retry calculator, is it OK to rerun, retry 3 times, try again, second attempt, rerun only failures,
    rerun the job, wait between retries, delay, sleep, retry wrapper, retry or fix, when to retry,
    retry on assertion failure
  guides/voting: >-
    majority vote, best of three, best of N, 2 out of 3, 3 of 5, 4 out of 5, k of n, N of M, quorum, consensus,
    self-consistency, run multiple times, run N times, how many times to run, repeat a test, repetitions,
    repeated trials, number of samples, pytest-repeat, pass rate threshold, minimum pass rate, required success rate,
    90 percent, passes most of the time, allow some failures, tolerance, statistical test, probabilistic assertion,
    stochastic test, binomial, sequential test, SPRT, early stopping, false positives and negatives, prompt injection,
    jailbreak, red team, safety test, vote calculator, pass 8 times out of 10, 3 of 5 must pass, at least N passes,
    run each test several times, 95 percent of the time, accept a failure rate, percentage of runs, average over runs,
    aggregate, epochs, flaky threshold, loop a test, sample multiple outputs, Monte Carlo, how many runs per test
  guides/quarantine: >-
    disable a flaky test, skip, mute, ignore, silence, suppress, turn off, comment out, exclude, park,
    delete a flaky test, remove a test, xfail, expected failure, known failure, known flaky, pytest.mark.skip,
    test.skip, it.skip, fixme, mark as flaky, tag, allow failure, allow_failure, continue-on-error, non-blocking,
    optional check, do not fail the build, unstable build, unblock the team, temporarily, owner, ownership, expiry date,
    deadline, re-enable, unquarantine, release from quarantine, skip list, deny list, one test blocks everybody,
    stop a test from blocking merges, allowed to fail, keep it running without failing, isolate flaky tests,
    separate job, move out of the main suite, known issue, snooze, get the build green now, bring a test back,
    skipped tests pile up, who owns it, flaky label
  guides/properties: >-
    exact match, string equality, string comparison, assertEqual, toBe, toEqual, toContain, AssertionError,
    expected output, snapshot test, toMatchSnapshot, toMatchInlineSnapshot, syrupy, golden file, brittle assertions,
    too strict, wording changes, phrasing, paraphrase, different words, same meaning, free text, open-ended,
    no single right answer, what to assert, how to assert on LLM output, fuzzy match, semantic similarity, embeddings,
    cosine similarity, similarity threshold, BLEU, ROUGE, BERTScore, Levenshtein, regex, substring, contains, keywords,
    case, whitespace, punctuation, normalize, numeric tolerance, list order, length, word count, invariants,
    property-based, metamorphic, structured output, JSON mode, JSON schema, response_format, invalid JSON,
    malformed JSON, JSONDecodeError, expecting value, unexpected token, JSON.parse, parse error, OutputParserException,
    markdown code fences, output format, Pydantic ValidationError, Zod, Instructor, schema validation, missing fields,
    extra keys, KeyError, enum, extraction, classification label, RAG, retrieval-augmented generation, retriever,
    retrieved context, vector search, vector database, top k, chunks, grounding, groundedness, faithfulness, citations,
    sources, quotes, hallucination, made-up facts, factuality, Ragas, summarization, summary, translation,
    wrong language, multilingual, tone, generated code, code generation, text to SQL, chatbot answers,
    correct answer but the test fails, says the same thing differently, never the same text, reworded, synonyms,
    capitalization, trailing period, formatting differences, extra text, preamble, backticks, not valid JSON, key order,
    wrong type, dates and numbers, approximately equal, loosen assertions, robust assertions, flexible matching,
    validate the output, update snapshots, reference answer, creative writing, invented facts, retrieval order,
    wrong documents, reranker, answer relevance, image output
  guides/hard_soft: >-
    soft assertion, soft fail, hard fail, expect.soft, pytest-check, warn instead of fail, warning only,
    non-blocking check, advisory, informational, report only, severity, critical checks, must pass, nice to have,
    which tests should block, guarantees, guardrails, safety checks, instruction following, model ignores instructions,
    ambiguous prompt, vague prompt, reduce variance, reduce flakiness, make the output more consistent,
    lower the temperature, pin inputs, freeze time, freezegun, date in the prompt, unit test a prompt, prompt template,
    retry one call, precondition, test a streaming response, log every reply, partial credit, system_fingerprint,
    warn but do not fail, does not always follow the system prompt, strict or lenient,
    blocking and non-blocking assertions, separate deterministic checks from quality checks, style checks, toxicity,
    few-shot examples, prompt engineering, prompt sensitivity, stabilize a prompt
  guides/determinism: >-
    non-deterministic, non-determinism, deterministic output, temperature 0, temperature zero, seed, random seed, top_p,
    top_k, sampling parameters, greedy decoding, do_sample, logprobs, reproducible, reproducibility, repeatable,
    same prompt different answer, same input different output, output changes every run, inconsistent responses,
    consistency, randomness, stochastic, variability, system_fingerprint, floating point, GPU, CUDA, batch invariance,
    batch size, mixture of experts, quantization, KV cache, prefix cache, vLLM, SGLang, Ollama, llama.cpp, self-hosted,
    local model, reasoning model, thinking, temperature not supported, probe, different answer every time,
    get the same output every time, identical results, still varies, seed ignored, seed does not work,
    why do outputs differ, turn off randomness, what temperature for tests, hardware differences
  guides/freezing: >-
    mock the LLM, mock OpenAI, mocking, stub, fake model, fake server, test double, canned response, fixture,
    monkeypatch, patch, unittest.mock, MagicMock, jest.mock, vi.mock, FakeListLLM, TestModel, dependency injection,
    record and replay, recording, VCR, vcrpy, cassette, pytest-recording, CannotOverwriteExistingCassetteException,
    request does not match, record mode, re-record, stale recordings, refresh fixtures, scrub keys from cassettes, nock,
    MSW, Polly, respx, WireMock, intercept HTTP, cache responses, caching LLM calls, offline, no network,
    without an API key, without calling the API, hermetic, unit test, unit or integration tests, test pyramid,
    mock or real API, live tests, contract test, drift, model drift, nightly live check, speed up tests, slow suite,
    faster tests, should tests call the real model, avoid calling the API, save responses to disk, reuse responses,
    prerecorded, hard-coded reply, dummy key, mock streaming, mock embeddings, mock Anthropic, mocks out of date,
    real requests get through, tests take too long, test my code without the model, simulate errors
  guides/agents: >-
    agent testing, agent evals, agentic, multi-step, many steps, multi-turn, conversation, dialogue, chatbot,
    simulated user, workflow, chain, tool calls, tool calling, function calling, tool use, wrong tool, tool selection,
    tool choice, tool not called, tool arguments, order of tool calls, parallel tool calls, extra steps, mock tools,
    fake tools, MCP, trajectory, trace, different path, plan, end state, final state, outcome, task completion,
    task success rate, partial order, which step fails, compounding errors, per-step reliability, long horizon, pass@k,
    pass^k, pass@1, pass hat k, tau-bench, SWE-bench, agent loops, infinite loop, max iterations, max turns,
    recursion limit, GraphRecursionError, LangGraph, LangChain, CrewAI, AutoGen, Agents SDK, ReAct, multi-agent,
    handoff, browser agent, computer use, coding agent, voice agent, memory, sandbox, side effects, reset state,
    end to end, agent skips a step, takes a different route, assert that a tool was called, calls a tool twice,
    sequence of actions, made-up tool, invalid arguments, gives up early, does not finish, agent is stuck,
    intermediate steps, subagent, orchestration, tool results, follow-up question, user simulator
  guides/diff: >-
    compare two prompts, compare models, A/B test, prompt change, prompt regression, new prompt, prompt versions,
    better or worse, model upgrade, model migration, migrate, switch models, switching providers,
    change from OpenAI to Claude, swap the model, new model version, smaller model, cheaper model, fine-tuned model,
    score dropped, accuracy went down, eval score, pass rate fell, percent, points, improvement,
    statistically significant, significance, p-value, noise, error bars, confidence interval, standard error,
    margin of error, variance between runs, paired test, McNemar, t-test, bootstrap, effect size, statistical power,
    sample size, how many examples, how many test cases, dataset size, eval set, golden dataset, non-inferiority,
    experiment, benchmark scores, promptfoo, flakebook diff, is the difference meaningful, is the drop real,
    did my prompt change help, which model is better, which prompt is better, is the new model better, old and new,
    head to head, side by side, upgrading broke tests, scores fluctuate, score went from 90 to 85, small difference,
    within noise, minimum detectable effect, how big should the eval be, overfitting
  guides/judge: >-
    LLM as a judge, LLM judge, grader, model-graded, autorater, evaluator, rubric, llm-rubric, grading criteria,
    judge prompt, G-Eval, DeepEval, Ragas, metric score varies, inconsistent judge, judge disagrees, verdict flips,
    judge variance, noisy scores, position bias, verbosity bias, length bias, self-preference, too lenient, too harsh,
    pairwise, Likert scale, binary or numeric score, calibration, agreement with humans, human labels, human review,
    inter-rater, Cohen's kappa, ground truth, sensitivity, specificity, precision, recall, which judge model, panel,
    jury, ensemble, validate the judge, trust the judge, negative control,
    grader gives different scores for the same answer, judge is wrong, judge fails a good answer,
    judge passes a bad answer, use a model to grade, AI grading, second model, self-evaluation, same model as the judge,
    judge temperature, judge reasoning, score out of 10, borderline score, who judges the judge, annotators,
    evaluator drift
  guides/cost: >-
    token usage, count tokens, API bill, spend, dollars, price, pricing, cost per test, cost per run, cost tracking,
    too expensive, reduce cost, save money, cheap, cheaper model, burning credits, spending cap, spend limit,
    cost budget, token budget, max cost, runaway, batch API, discount, prompt caching, cached tokens, reasoning tokens,
    cost of retries, estimate cost, how often to run evals, run a subset, flakebook cost, evals cost too much,
    huge invoice, surprise bill, afford, free tier, limit the number of calls, stop at a dollar amount,
    which test costs most, use a cheaper model in CI, small model for tests
  guides/dashboard: >-
    track flakiness over time, trend, history, chart, graph, visualize, monitor, monitoring, metrics, analytics,
    observability, reporting, measure flakiness, calculate the flake rate, pass rate over time, detect flaky tests,
    flaky test detection, identify flaky tests, getting worse, drift, gradual decline, alert, weekly report,
    show management, Grafana, Metabase, Datadog, BuildPulse, Trunk, Allure, Codecov, SQL, DuckDB, warehouse,
    test health, hidden by retries, plot by week, see past results, statistics per test, how often does a test fail,
    how flaky is my suite, KPI, notifications, Slack, degrades over time
  guides/budget: >-
    acceptable flake rate, how flaky is too flaky, flake budget, error budget, SLO, SLA, reliability target, goal,
    tolerable, normal rate, what pass rate is good enough, 100 percent pass, false alarm rate, false positives,
    chance of a green build, probability that the suite passes, large suite, hundreds of tests, many tests,
    always one test fails, a different test fails each time, never green, rates add up, multiple comparisons,
    multiple testing, Bonferroni, nobody trusts CI, lost trust, team ignores failures, everyone clicks rerun,
    alert fatigue, team policy, culture, convince my manager, budget calculator, fails every other build,
    CI is always red, suite rarely passes, more tests more failures, at scale, how reliable must each test be,
    how much flakiness is OK, industry average, zero flakes, developers are frustrated, stakeholders
  guides/fix_first: >-
    prioritize, priority, rank, ranking, flakiest tests, most flaky, worst offenders, top flaky tests, find flaky tests,
    which tests are flaky, where to start, too many flaky tests, backlog, triage, impact, wasted time, flakiness score,
    Pareto, clean up, tech debt, broken or flaky, always failing, healed, change point, flakebook rank,
    where do we begin, which to fix, biggest problem, fails most often, noisiest tests, list the flaky tests,
    leaderboard, worth fixing, inherited suite
  guides/grouping: >-
    group failures, cluster, categorize failures, classify failures, bucket, deduplicate, same error, similar errors,
    error messages, failure signature, failure modes, failure types, taxonomy, error analysis, common cause, root cause,
    stack traces, patterns in logs, many tests fail at once, everything failed together, mass failure,
    correlated failures, spike, incident, outage, same message, why are tests failing, failure reasons,
    breakdown by cause, label failures, sort errors, related failures, infrastructure or model failures
  guides/case_study: >-
    case study, real example, real world, post-mortem, war story, lessons learned, retry hid a bug,
    retries masked a defect, retry loop, AD4M
  guides/nightly: >-
    case study, real example, nightly evals, nightly build, scheduled run, cron, daily run, always red, red every night,
    fails overnight, permanently failing, long-running regression, nightly or per pull request, gptme,
    nightly job red for months, nobody looks at the nightly, weekly run, schedule evals

  recipes: >-
    download, examples, sample code, code snippets, templates, copy and paste, helpers, boilerplate, install the plugin,
    npm install, conftest, CI templates, workflow files, GitLab CI, air-gapped
  your-history/reporters: >-
    reporter, JUnit XML, junitxml, JSON report, report-log, test results file, export results, save results,
    output format, record attempts, Mocha, Playwright, Go, gotestsum, Java, Maven, Rust, other languages
  your-history/ci: >-
    upload artifacts, save reports in CI, GitHub Actions, GitLab CI, CircleCI, Jenkins, Buildkite, Azure DevOps,
    Azure Pipelines, Bitbucket, TeamCity, Travis, other CI, workflow YAML, run.json, commit metadata, matrix
  your-history/report: >-
    HTML report, generate a report, analyze my test results, my own data, import results, download artifacts, Jupyter,
    notebooks, Colab, flakebook report, sample report
  your-history/keeping: >-
    store results, keep test history, persist, retention, artifacts expire, archive, long-term storage,
    results database, S3, scheduled collection, publish the dashboard, GitHub Pages, flakebook collect

  reference/glossary: glossary, definitions, terminology, terms, vocabulary, jargon, meaning, define, what is a flaky test, flakey
  reference/table: data model, schema, columns, attempts table, test id, run id
  reference/formats: >-
    supported formats, supported frameworks, test runners, integrations, JUnit XML, CTRF, promptfoo, Inspect AI,
    DeepEval, pydantic-evals, Cypress, RSpec, unittest, parse reports, import
  reference/tables: CSV, TSV, JSONL, Parquet, spreadsheet, Excel, export, custom format, LangSmith, Braintrust, Langfuse
  reference/limits: >-
    privacy, security, PII, personal data, redact, mask secrets, leaked API key, sensitive data, telemetry, file size,
    zip, too large, does it send my data anywhere, GDPR, compliance, prompts in logs
  reference/gate: >-
    gate options, gate configuration, shards, sharding, split the suite across jobs, merge results, parallel jobs,
    matrix, monorepo, xdist, max calls, gate state, CI cache
  reference/plugin: pytest plugin, pytest-flakebook, markers, decorators, fixtures, flags, pytest.ini, pyproject, asyncio, async tests, parametrize
  reference/typescript: >-
    TypeScript, JavaScript, Node.js, npm package, Jest, Vitest, TypeScript example, vitest.config, jest.config,
    Vercel AI SDK, Next.js, ESM
  reference/provider-errors: >-
    error codes, status codes, classify errors, retryable errors, transient or permanent, exception types,
    supported providers, supported SDKs, custom client, Bedrock, Vertex, Azure, Groq, Mistral, Cohere
  reference/draws: draw records, per-attempt records, user properties
  reference/baseline: baseline file, baseline.json, update the baseline, refresh, accept a new rate, reference results, expected pass rates
  reference/store: stored history, Parquet store, storage format, database
  reference/queries: SQL queries, DuckDB, PostgreSQL, Postgres, Spark, Databricks, BigQuery, Snowflake
  reference/commands: CLI, command line, commands, flags, options, arguments, usage, help, exit codes
  reference/versions: upgrade flakebook, changelog, release notes, compatibility, version mismatch, breaking changes
  reference/methods: >-
    statistics, maths, formulas, methodology, algorithm, how it works, derivation, Wilson score interval,
    Clopper-Pearson, confidence interval, credible interval, Bayesian, beta-binomial, prior, Fisher's exact test,
    likelihood ratio, e-value, false discovery rate, change point detection
  reference/api: Python API, API reference, fb, library, functions, classes, import flakebook
  reference/sample: sample data, simulated data, synthetic history, demo data
  reference/real-data: datasets, data sources, public data, licence, credits, attribution
  reference/recordings: recorded replies, recorded model, example model
  reference/benchmarks: benchmarks, performance, speed, overhead, memory use, scalability, how accurate is flakebook
