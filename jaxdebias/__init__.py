"""Machine translation in JAX whose output does not get worse as the beam gets wider."""

__version__ = "0.1.0"
