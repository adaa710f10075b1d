"""Find out where a robot policy's memory fails."""
