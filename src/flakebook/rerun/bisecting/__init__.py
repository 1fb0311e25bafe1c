"""`arithmetic.bisect.search` on a git repository: which commits, what is known of them, and what was found."""
