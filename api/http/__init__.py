"""The frame that every route shares."""
