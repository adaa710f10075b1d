"""Results in each format. A report is a list of sections, and each format has one writer."""
