"""One sink for each format. A sink takes results, and knows nothing of frame numbers."""
