"""Where each point of the scene is: from frame to frame, and during an exposure."""
