"""Op versions: the rules that set them, and the releases that accept them."""
