"""Reads and writes AEDAT 4. docs/files.md describes the format and the limits."""
