"""`arithmetic.compare` on a git repository: rerunning two commits by turns, and wording the verdict."""
