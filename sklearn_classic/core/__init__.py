"""What the families share. Nothing here is public."""
