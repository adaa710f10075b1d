"""LIBERO as a second simulator, for task folders in the format of the paper's authors."""
