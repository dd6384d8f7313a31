"""Devices, worker threads, compiled programs and the shapes that they are compiled for."""
