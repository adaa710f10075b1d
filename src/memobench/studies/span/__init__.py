"""`memobench study span`, which measures how long and how much a policy remembers."""
