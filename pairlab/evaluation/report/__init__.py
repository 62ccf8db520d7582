"""The report on a set of runs: its content, and its forms as tables and as a page."""
