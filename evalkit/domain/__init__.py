"""The product's concepts and rules, with no I/O."""
