"""The published methods that the default is compared with. A newcomer can skip them."""
