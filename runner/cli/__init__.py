"""Commands, progress and terminal tables. Nothing outside this package prints."""
