"""What all formats share: unpacking a file, and cutting it into chunks of whole rows."""
