"""What a request may hold. docs/api.md states the same."""

UPLOAD_BYTES = 20 * 2**20
UPLOAD_PIXELS = 60_000_000
UPLOADS_KEPT = 64
BODY_BYTES = 256 * 2**10
K = 500  # hits
TERMS = 32  # words on one side
EXAMPLES = 100
TEXT = 300  # characters
ID = 2_000  # characters
ALPHA = 100
MAP_SIDE = 2_560  # pixels
