"""The plain types and interfaces that all other packages share."""
