"""The tasks of the `long` suite, whose episodes go on for minutes and hold many questions."""
