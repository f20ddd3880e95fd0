"""High dynamic range: fills in, from the events, what the frames clip."""
