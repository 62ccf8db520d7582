"""The four training jobs. In each, `arguments` has the flags and the table of methods, and `job` has the steps."""
