"""What to fit: the plan, its checks, and the strategies that ask for fits."""
