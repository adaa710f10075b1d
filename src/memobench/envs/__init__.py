"""The environments that episodes run in, one package for each simulator."""
