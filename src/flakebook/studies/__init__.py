"""The evidence behind the guides: recorded replies, labels, and simulations with known answers. No command uses it."""
