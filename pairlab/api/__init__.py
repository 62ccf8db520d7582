"""The functions that `pairlab` lists. Each module imports only what its functions need."""
