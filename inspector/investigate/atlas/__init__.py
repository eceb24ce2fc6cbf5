"""The kernel atlas: one-op models, what they should compute, and what each runtime made of them."""
