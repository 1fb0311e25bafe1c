"""Speed and memory targets, each measured beside its yardstick in the same run. See scripts/benchmark.py."""
