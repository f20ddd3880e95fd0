"""What the viewer does, without a screen. The widgets are in `evlive.viewer.qt`."""
