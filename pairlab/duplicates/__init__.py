"""Find duplicate records: retrieve, score, veto and group them, and keep them in an index."""
