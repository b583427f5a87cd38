"""The public `Collection`, and the internal interface that every package above this one uses."""
