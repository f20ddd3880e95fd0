"""Writes a recording's results as PNGs, a video, an .aedat4, a ROS 2 bag or a EuRoC folder."""
