"""From evidence to bounds: worst cases, searches over shifts, and the choice of probes."""
