"""Speed, memory and distance from the optimum, measured beside the peers in one run."""
