"""The estimator, its file, its evaluation, and labelled images to give it."""
