"""The figures of docs/performance.md: speed, memory and the cost of approximations."""
