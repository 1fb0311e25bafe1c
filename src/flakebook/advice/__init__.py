"""Facts in, decisions out: what to do about a history, and what that would have saved."""
