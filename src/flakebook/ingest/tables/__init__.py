"""What the cells of a table mean, whether it came as CSV, JSON Lines or Parquet."""
