"""The nouns that all other packages share."""
