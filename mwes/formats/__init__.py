"""Files to named points. One module a format; `registry` knows them all."""
