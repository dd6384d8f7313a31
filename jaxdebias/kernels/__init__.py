"""Vector kernels for x86-64 processors, which XLA calls through its foreign function interface."""
