"""From folders of pictures to batches of simulated clips."""
