"""Each marker's line in `pytest --markers`, which the plugin needs before it imports any recipe."""

VOTE_USAGE = "k_of_n(k, n, timeout=None, redraws=2, after_failure=False): pass if k of n draws pass"
QUARANTINE_USAGE = "quarantine(reason, owner, until, ticket=None): run the test, but do not block"
SUITE_GATE_USAGE = "suite_gate: judged with the suite, not alone"
LIVE_USAGE = "live: calls a real model"
