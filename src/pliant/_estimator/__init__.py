"""The scikit-learn `Composer`, the one path that fits it, its evaluation, and labelled images to give it."""
