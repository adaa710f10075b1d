"""Connections and encodings, which the dialects and the server share."""
