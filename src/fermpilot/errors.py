"""The one error that means "the input is wrong, and here is where"."""

from importlib.util import find_spec


class InputError(ValueError):
    """Bad input. The message quotes the offending value and says where it stands."""


def require_extra(extra: str, module: str) -> None:
    """Stop with the install command if the optional `module` is missing."""
    if find_spec(module) is None:
        raise InputError(
            f"This needs fermpilot's '{extra}' extra, which is not installed. "
            f'In the folder of your fermpilot clone, run: python -m pip install ".[{extra}]"'
        )
