"""Films scenes with a model of a DAVIS and its faults."""
