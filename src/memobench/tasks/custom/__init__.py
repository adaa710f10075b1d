"""Objects and fixtures that a user describes by shapes and mesh files. See docs/own-objects.md."""
