"""`evlive-train evaluate`: several methods, measured side by side."""
