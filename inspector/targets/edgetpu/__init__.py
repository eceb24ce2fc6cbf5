"""What the Edge TPU compiler would map, and what it did map."""
