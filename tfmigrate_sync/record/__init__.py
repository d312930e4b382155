"""One short, harmless run of a legacy script, turned into facts."""
