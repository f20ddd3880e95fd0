"""What a pixel's events say of its brightness: the contrast thresholds, and the double integral."""
