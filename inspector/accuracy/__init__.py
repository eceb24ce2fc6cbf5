"""How far two sets of values are apart, and the words for that."""
