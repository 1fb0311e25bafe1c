"""Questions asked of a history, each answered with a DataFrame."""
