"""fermpilot twin"""

from typing import Annotated

import typer

from fermpilot._numbers import positive
from fermpilot.cli.common import RESULTS, Output, Seed, progress, say
from fermpilot.errors import require_extra

_BATCH_S = 45


def command(
    plant: Annotated[str, typer.Option(metavar="NAME", help="lysozyme or penicillin.")] = "lysozyme",
    speed: Annotated[
        float | None, typer.Option(metavar="X", help="Times real time. By default the batch takes 45 seconds.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="By default, any free one.")] = 0,
    fault: Annotated[
        list[str] | None, typer.Option(metavar="NAME@HOUR", help="A fault to rehearse, such as pump-off@30.")
    ] = None,
    seed: Seed = 0,
    output: Output = RESULTS,
) -> None:
    """Serve a simulated fermenter over OPC UA, on this computer only.

    It writes past batches, their model and a run file, and waits for `fermpilot control`.
    """
    import asyncio

    require_extra("opcua", "asyncua")
    from fermpilot.reactor.example import plant_model, write_run_files
    from fermpilot.reactor.stopping import stop_requests
    from fermpilot.reactor.twin.server import TwinServer
    from fermpilot.reactor.twin.vessel import SimulatedVessel, read_faults
    from fermpilot.simulation.plants import TRAINING_BATCHES, bundled_plant
    from fermpilot.tables.writer import write_table

    vessel = SimulatedVessel(bundled_plant(plant), seed)
    pace = vessel.plant.hours * 3600 / _BATCH_S if speed is None else positive(speed, "The speed")
    faults = read_faults(fault or [])
    with progress("Identifying a model from simulated past batches") as advance:
        model = plant_model(vessel.plant, advance)

    async def serve() -> None:
        twin = TwinServer(vessel)
        await twin.build()
        await twin.listen(port)
        run_file = write_run_files(output / "twin", vessel, model, twin.url, pace)
        write_table(vessel.plant.lab_batches(TRAINING_BATCHES, 0), run_file.with_name("simulated-batches.csv"))
        with stop_requests() as stop:
            say(f"A simulated {plant} fermenter is served at {twin.url}, at {pace:g} times real time.")
            say(f'In another terminal, run:\n\n    fermpilot control "{run_file.resolve()}"\n')
            say("Ctrl+C stops the twin.")
            await twin.serve(stop, pace, faults, say)

    asyncio.run(serve())
