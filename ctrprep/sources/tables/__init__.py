"""Tables: each kind has a catalog, which says which files hold a day."""
