"""Everything in this folder runs on the worker thread, which turns requests into display frames."""
