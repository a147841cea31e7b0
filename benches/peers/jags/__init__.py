"""The five Gibbs examples beside JAGS."""
