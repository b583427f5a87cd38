"""The mathematics of composition. Arrays in, arrays out: no models and no I/O."""
