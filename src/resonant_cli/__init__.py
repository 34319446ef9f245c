"""The ``resonant`` command. It is a package of its own so that ``--help`` answers without importing Gymnasium."""
