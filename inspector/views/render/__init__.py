"""The document that every view makes, and its text, HTML, Markdown and JSON."""
