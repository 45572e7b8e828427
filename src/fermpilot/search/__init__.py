"""Derivative-free searches: particle swarm and genetic algorithm."""
