"""What a collection can tell beyond search: places, actions, groups, and how well each method does."""
