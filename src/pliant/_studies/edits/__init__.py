"""The edit benchmark: does a search change what was asked, and keep the rest?"""
