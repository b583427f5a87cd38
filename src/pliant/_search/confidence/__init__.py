"""How likely an edit is to have worked: its features, their calibration, and advice."""
