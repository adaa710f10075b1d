"""`memobench play`: a person acts as the policy, through a web page on this machine."""
