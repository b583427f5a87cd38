"""Every table and figure of Hong and Yu, "When does embedding arithmetic fail?". `study` runs them."""
