"""Policies from outside memobench: the user's Python code, clients of model servers, and our own server."""
