"""Ways of asking for fits, a file each. `planning.requests` says what a strategy is."""
