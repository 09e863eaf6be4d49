"""A store with what is cached of it: reading it consistently, and keeping it in step with files."""
