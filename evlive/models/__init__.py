"""Model folders, the shipped weights, and the networks behind them."""
