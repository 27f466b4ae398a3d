"""HeidelTime and the Feng-Hirst discourse parser, run in pools of JVM worker processes."""
