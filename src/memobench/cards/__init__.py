"""Results cards: making one from a run, checking it against that run, and the leaderboard of many."""
