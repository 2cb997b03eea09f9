"""The smoothed model as it is deployed, from a run or from its parts."""
