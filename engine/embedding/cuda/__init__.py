"""DeepWalk and LINE on an NVIDIA GPU."""
