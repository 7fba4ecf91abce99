"""Stage folders, manifests, locks and publishing."""
