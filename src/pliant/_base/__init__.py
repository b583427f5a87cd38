"""What every layer needs: errors, file handling, text folding and unit vectors."""
