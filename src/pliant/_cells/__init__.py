"""What lies inside a tile: blocks of features that are computed from pixels, and the inputs of learners."""
