"""Proofs about a rule list: a solver reasons on its statements, and the interpreter confirms every example."""
