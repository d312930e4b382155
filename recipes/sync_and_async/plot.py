"""Draws loss.svg from the sync.csv and async.csv that the two runs wrote."""

import matplotlib.pyplot as plt
import numpy as np

plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "loss"})
figure, axes = plt.subplots(figsize=(6, 3.5), layout="constrained")
for mode, label in ("sync", "synchronous"), ("async", "asynchronous"):
    seconds, loss = np.loadtxt(f"{mode}.csv", delimiter=",", unpack=True)
    axes.semilogy(seconds, loss, label=label)
axes.set(xlabel="seconds", ylabel="test loss", title="Three workers, one of them ten times slower")
axes.legend()
figure.savefig("loss.svg", metadata={"Date": None, "Creator": None})
