"""HTML views of annotated articles, stories and pipeline results."""
