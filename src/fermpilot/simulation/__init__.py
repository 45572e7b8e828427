"""Simulated fermenters, the closed-loop runner, rehearsals and reachable set points."""
