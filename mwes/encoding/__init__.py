"""Body poses -> segments -> vocabulary -> motion words."""
