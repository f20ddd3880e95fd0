"""The networks, in torch. Only the trainer and the `cuda` back end import them."""
