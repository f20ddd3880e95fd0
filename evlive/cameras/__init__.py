"""The DAVIS and the simulated camera, and the threads that capture and record them."""
