"""LiteRT's GPU accelerator, on this machine's GPU or on a software driver."""
