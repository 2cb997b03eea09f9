"""The certificates of the paper, composed from sampling and bounds."""
