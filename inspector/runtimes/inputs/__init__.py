"""From what the user gave, or from a seed, to the arrays that a model takes."""
