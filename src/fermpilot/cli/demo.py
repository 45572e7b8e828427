"""`fermpilot demo`."""

from fermpilot.cli.common import RESULTS, Json, Output, Seed, print_json, progress, say, show_facts


def command(output: Output = RESULTS, seed: Seed = 0, as_json: Json = False) -> None:
    """Do both jobs on the bundled examples."""
    from fermpilot.papers.demo import Demo, headline

    # A folder of its own keeps it from replacing the user's real results.
    demo, reports = Demo(output / "demo", seed), {}
    for number, (name, (label, step)) in enumerate(demo.steps().items(), 1):
        with progress(f"{number}/{len(demo.steps())} {label}") as advance:
            report = step(advance)
        reports[name] = report.write(demo.folder / f"{name}.html")
        if not as_json:
            say(report.title)
            show_facts(headline(report))
            say()
    if as_json:
        print_json({"reports": reports})
        return
    say("Open the reports in a browser:")
    for path in reports.values():
        say(f"  {path}")
    say("Then try your own table: fermpilot optimize runs.csv")
