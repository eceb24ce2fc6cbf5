"""The kernel atlas's table: what each runtime was measured to do with each variant of each op."""
