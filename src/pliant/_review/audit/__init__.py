"""Random audits, and the estimates that rest on them."""
