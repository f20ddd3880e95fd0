"""The Qt window. What it does is in `evlive.viewer`; this is only how it looks."""
