"""Installing official releases and the patched build."""
