"""The network, weights and images of `rsframe demo`. README.md here gives their origin."""
