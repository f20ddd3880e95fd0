"""How a stream's events relate to its frames: stated by the user, or measured."""
