"""Reads, writes and applies calibrations. Measuring them is the `calibration` package's job."""
