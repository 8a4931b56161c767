"""What is kept on disk: fits under their keys, and the record of a run."""
