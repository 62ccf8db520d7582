"""The four training tasks. Each has its flags, its table of methods, and the steps that its script calls."""
