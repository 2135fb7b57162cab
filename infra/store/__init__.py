"""Opening a store, embedded or clustered, and bringing its schema up to date."""
