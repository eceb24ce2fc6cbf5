"""What all accelerators share: rules on single ops, and the split of a graph into partitions."""
