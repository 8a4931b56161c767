# The dataset's own test_path or fold column.
kind: given
