"""Sources, column roles and folds."""
