"""Files in, rows of the table out. Nothing here knows any statistics. Start at `loading`."""
