"""Reading what users bring: folders, images, tables and vector files."""
