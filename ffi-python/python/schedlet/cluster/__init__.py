"""Placement, fair preemption, gangs and rounds. Import the public names from `schedlet`."""
