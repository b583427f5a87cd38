"""The mathematics of composition. Arrays in, arrays out: NumPy and SciPy only, and no I/O."""
