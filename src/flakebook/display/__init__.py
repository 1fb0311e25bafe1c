"""Facts in; figures, tables and words out. What notebooks, the report and the commands show."""
