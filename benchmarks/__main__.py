"""`make bench`: every figure is a ratio of two things measured in this run. Prints Markdown."""

import os
import random
import shutil
import tempfile
from pathlib import Path

import click

from benchmarks import airflow_itself, browser, local, served
from benchmarks.measuring import Cost, heading, row
from benchmarks.sites import write_sites
from tests.conftest import ROOT
from tests.stack import Standalone

PARTS = ("local", "api", "scale", "browser", "airflow", "resume")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--seed", type=int, default=lambda: random.randrange(10**6), help="Default: a fresh one.")
@click.option(
    "--reference", type=Path, default=ROOT.parent / "shared", help="Treasuremap's sites and Airship's timings."
)
def main(parts: tuple[str, ...], seed: int, reference: Path) -> None:
    parts = parts or PARTS
    print(f"Seed {seed}; {os.cpu_count()} cores; load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sites = write_sites(folder, seed, [10, 1000, 10_000])
        if reference.is_dir():
            sites["seaworthy"] = reference / "sites/seaworthy.yaml"
        else:
            print("Seaworthy and the rollout cases are left out: there is no --reference folder.")
        if "local" in parts:
            if reference.is_dir():
                local.rollouts(reference / "rollout", folder)
            local.documents(sites)
        if "api" in parts:
            with Standalone(folder / "api", "--simulate", "--speed", 10_000) as stack:
                served.uploads(stack, sites)
                stack.finish(stack.start_action("update_software"))
                served.history(stack)
        if "scale" in parts:
            _scale(folder, sites)
        if "browser" in parts:
            browser.compare()
        (folder / "small").mkdir()
        shutil.copy(sites["10 nodes"], folder / "small")
        if "airflow" in parts:
            airflow_itself.compare(folder, folder / "small")
        if "resume" in parts:
            airflow_itself.resume(folder, folder / "small")


def _scale(folder: Path, sites: dict[str, Path]) -> None:
    heading("A simulated `deploy_site` through Airflow")
    with Standalone(folder / "thousand", "--simulate", "--speed", 1000) as stack:
        small = served.deployment(stack, sites["1000 nodes"])
    with Standalone(folder / "large", "--simulate", "--speed", 1000) as stack:
        for what, count in served.deployment(stack, sites["10000 nodes"]).items():
            row(f"{what}, 10000 nodes", Cost(count), "1000 nodes", Cost(small[what]), 10, unit="")
        served.readers(stack)


main()
