"""`evlive serve`: live results for ROS 2 and for a browser, with no window."""
