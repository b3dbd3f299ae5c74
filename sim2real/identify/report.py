"""A `Study` as one HTML page."""

from pathlib import Path

import numpy as np

from sim2real.files import MEGABYTE, read_text
from sim2real.identify.plots import plot_friction, plot_models, plot_replay, plot_scales
from sim2real.identify.study import Study
from sim2real.report.page import Page

TITLE = "Servo fit: "


def write_report(study: Study, path: Path) -> None:
    chosen = study.chosen
    page = Page(f"{TITLE}{study.servo}, model {chosen.fit.model}", simulated=False)
    summary = f"The mean error in position is {1000 * chosen.errors.mean():.1f} mrad"
    if chosen.left_out is not None:
        summary += f", and {1000 * chosen.left_out.mean():.1f} mrad on logs that were left out of the fit"
    page.text(f"{summary}.")
    for finding in study.findings():
        page.warning(finding)

    page.heading("Error by model")
    with page.figure(2.6, "The mean absolute error in position, over all logs.") as figure:
        plot_models(figure, study.results)
    page.table(study.model_table())

    page.heading("Friction")
    with page.figure(3.6, "Over the speeds and loads that the logs reach. A fit says little beyond them.") as figure:
        plot_friction(figure, study.results, chosen, study.logs)

    page.heading("Parameters")
    page.table(study.parameter_table())
    if study.uncertainty and len(scales := study.uncertainty.scales) > 1:
        page.heading("What training draws")
        caption = "Each dot is a refit to resampled logs, as factors on the fit (+). An episode takes one dot whole."
        with page.figure(1.6 * len(scales), caption) as figure:
            plot_scales(figure, scales)

    page.heading("Recorded against simulated")
    replays = list(zip(study.logs, study.simulated, chosen.errors, strict=True))
    most = max(1e-3, *(np.abs(np.nan_to_num(positions) - log.position).max() for log, positions, _ in replays))
    for log, positions, error in replays:
        setup = f"{log.trajectory} at kp {log.kp:g}, {log.mass:g} kg at {log.length:g} m, {log.vin:g} V"
        with page.figure(2.2, f"{log.name}: {1000 * error:.1f} mrad. {setup}.") as figure:
            plot_replay(figure, log, positions, most)
    page.write(path)


def is_report(path: Path) -> bool:
    return f"<title>{TITLE}" in read_text(path, 256 * MEGABYTE)
