"""Reading what users bring: folders, images, scenes, tables, vector files and public data sets."""
