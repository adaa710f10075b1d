"""A person as the policy, through a page on this machine."""
