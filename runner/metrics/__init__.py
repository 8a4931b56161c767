"""A metric declares its task, its input and its direction."""
