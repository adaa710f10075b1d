"""One client for each kind of policy server."""
