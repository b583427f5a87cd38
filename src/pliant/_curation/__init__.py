"""Checking a data set before training, and handing it over."""
