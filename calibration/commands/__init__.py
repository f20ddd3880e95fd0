"""The commands of `evlive-calibrate`, and what they share."""
