"""Studies: several runs of one policy that differ in one setting, with their tables and plots."""
