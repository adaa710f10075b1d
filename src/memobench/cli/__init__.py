"""The commands. Each is a thin layer over the packages below."""
