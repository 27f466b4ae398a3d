"""The Feng-Hirst discourse parser's implementation, imported only by worker processes."""
