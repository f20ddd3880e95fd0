"""Reads and writes AEDAT 4. docs/recordings.md describes the format and the limits."""
