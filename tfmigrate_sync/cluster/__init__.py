"""One task of a job that spans machines: its place, its ties to its peers, and its supervision."""
