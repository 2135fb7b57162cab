"""Each ratio that has a target, drawn against it."""

from matplotlib import rc_context
from matplotlib.figure import Figure


def draw(results, path):
    """A bar is how many times better than its target a figure is, so all read the same way."""
    figure = Figure(figsize=(10, 1 + 0.28 * len(results)), layout="constrained")
    axes, margins = figure.subplots(), [result.target.margin(result.median) for result in results]
    colours = ["#2a7d4f" if margin >= 1 else "#b3412d" for margin in margins]
    bars = axes.barh(
        [result.what for result in results],
        [margin - 1 for margin in margins],
        left=1,
        color=colours,
    )
    axes.bar_label(
        bars,
        [f"{r.median:.3g}x (target {r.target.bound:g})" for r in results],
        padding=3,
        fontsize=8,
    )
    axes.axvline(1, color="black", linewidth=1)
    axes.set(
        xscale="log",
        xlim=(min(*margins, 1) / 3, max(margins) * 4),
        xlabel="times better than the target",
    )
    axes.invert_yaxis()
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
