"""Many runs at once: comparisons, and the reproductions of both papers."""
