"""One view model, its figures, and the files rendered from it."""
