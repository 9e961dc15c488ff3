"""The Markov chains of the Bayesian propensity methods. Each kernel draws from a NumPy generator."""
