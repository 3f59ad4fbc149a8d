"""Collections: retrieve a few candidates cheaply, then match them."""
