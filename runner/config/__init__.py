"""YAML and overrides go in; frozen, validated specs come out. Hydra ends here."""
