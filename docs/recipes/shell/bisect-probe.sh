#!/bin/sh
# A probe for `git bisect run`: a commit is bad if COMMAND fails K times in N runs.
#
#     git bisect run sh ../bisect-probe.sh 6 18 pytest -k test_refund_is_billing
#
# Keep it outside the repository, or untracked, so that every commit has it.

stop() {
  echo "bisect-probe: $1" >&2
  exit 128 # Git would take any code from 1 to 127, except 125, for a bad commit.
}

usage="usage: bisect-probe.sh K N COMMAND..., with K from 1 to N"
[ "$#" -ge 3 ] && [ "$1" -ge 1 ] && [ "$1" -le "$2" ] || stop "$usage"
k=$1 n=$2
shift 2

# Python may take one commit's .pyc for another's, if they are a second apart or less.
export PYTHONDONTWRITEBYTECODE=1

failures=0 runs=0
# Stop at the Kth failure, or once too few runs are left to reach it.
while [ "$failures" -lt "$k" ] && [ $((failures + n - runs)) -ge "$k" ]; do
  "$@"
  code=$?
  case $code in
    0) ;;
    125) exit 125 ;; # This commit cannot be tested, so git picks another.
    126 | 127) stop "$1 could not be started" ;;
    *)
      [ "$code" -lt 128 ] || stop "$1 was stopped (exit code $code)"
      failures=$((failures + 1))
      ;;
  esac
  runs=$((runs + 1))
done

echo "bisect-probe: $failures of $runs runs failed" >&2
[ "$failures" -lt "$k" ] # 0 for a good commit, and 1 for a bad one
