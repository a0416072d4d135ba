"""Plain torch modules, built from an input shape and a number of classes."""
