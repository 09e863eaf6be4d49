"""Where does this move occur? `matching` is the way in."""
