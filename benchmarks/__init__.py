"""Each job timed beside its peer: `python -m benchmarks`."""
