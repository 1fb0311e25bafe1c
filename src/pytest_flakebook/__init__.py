"""What runs inside your tests: votes, quarantine, retries and the rest. `plugin` is the entry point."""
