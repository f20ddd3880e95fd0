"""Where frames and events come from: a camera, a recording or the simulated camera."""
