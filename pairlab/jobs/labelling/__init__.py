"""Label a whole sheet from some of its rows."""
