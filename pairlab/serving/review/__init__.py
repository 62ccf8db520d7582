"""The pages on which a person labels rows and judges duplicates."""
