"""Connections and message encodings, which the clients and `memobench serve` share."""
