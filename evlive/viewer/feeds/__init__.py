"""How the inference thread turns a recording or a camera into moments."""
