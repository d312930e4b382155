"""Recognises Python 2 and rewrites it as Python 3. `translate`, `fixers` and `lines` import fissix, which is slow."""
