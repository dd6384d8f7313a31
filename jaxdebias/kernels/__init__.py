"""Vector kernels for x86-64 and Arm, which XLA calls through its foreign function interface."""
