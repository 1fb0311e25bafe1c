#!/usr/bin/env bash
# Usage: bash diff-sides.sh VARIABLE OLD NEW TRIALS [pytest's arguments]
# Runs the suite with VARIABLE set to each value in turn, and compares the two.
set -euo pipefail
variable=${1:?name a variable, such as MODEL} old=${2:?} new=${3:?} trials=${4:?}
reports=$(mktemp -d diff-XXXXXX)

for trial in $(seq "$trials"); do
  for side in old new; do
    # Exit 1 is failed tests. Any other error would spoil the comparison.
    env "$variable=${!side}" pytest "${@:5}" \
      --junitxml="$reports/$side/$trial/junit.xml" >&2 || [ $? = 1 ] || exit 2
  done
done
flakebook diff "$reports/old" "$reports/new"
