-- For each retried test: the passes that needed a retry, and what a pass costs.
WITH counts AS (
  SELECT test, COUNT(*) AS attempts,
    COUNT(*) FILTER (WHERE outcome = 'passed') AS passes,
    COUNT(*) FILTER (WHERE outcome = 'passed' AND attempt > 1) AS bought
  FROM attempts WHERE outcome IN ('passed', 'failed', 'error')
  GROUP BY test HAVING MAX(attempt) > 1
)
SELECT test, attempts, passes, bought,
  bought / NULLIF(passes, 0) AS bought_share,
  attempts / NULLIF(passes, 0) AS attempts_per_pass
FROM counts
ORDER BY bought DESC, test
