"""The plot of docs/accuracy.md."""

from pathlib import Path

from matplotlib.figure import Figure


def plot_models(speeds: dict[str, float], accuracies: list[float], path: Path) -> None:
    """A point for each model, named `architecture-size`. An architecture has one colour."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    architectures = list(dict.fromkeys(name.partition("-")[0] for name in speeds))
    for (name, speed), accuracy in zip(speeds.items(), accuracies, strict=True):
        point = speed, 100 * accuracy
        axes.scatter(*point, color=f"C{architectures.index(name.partition('-')[0])}", zorder=2)
        axes.annotate(name, point, (0, 7), textcoords="offset points", ha="center")
    axes.set(xlabel="Pairs a second, one thread", ylabel="Validation accuracy (%)")
    axes.set_title("After two epochs on 40,000 Quora pairs")
    axes.margins(0.12)
    axes.set_xlim(left=0)
    axes.grid(alpha=0.3)
    figure.savefig(path, metadata={"Date": None})
