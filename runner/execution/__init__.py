"""The plan, and the processes that carry it out."""
