"""Files to named points, and back. One module a format; `sources` knows them all."""
