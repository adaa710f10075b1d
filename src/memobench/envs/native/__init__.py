"""One episode: the policy interface, the judge and the record."""
