"""Built-in agents, and clients for policy servers."""
