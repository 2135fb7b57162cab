"""What is particular to the runs of agents in chat."""
