"""The Typer application, and commands whose options come in shared groups."""

import dataclasses
import inspect
import warnings
from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

import typer

import hooke

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hooke {hooke.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Fit a model to a table and learn how far to believe it.

    \b
    Example:
      hooke lm sales.csv "sales ~ tv + radio"
    """
    warnings.formatwarning = lambda message, *_, **__: f"hooke: {message}\n"


def command(name: str, parent: typer.Typer = app) -> Callable[[Callable[..., None]], None]:
    """Register a command. A parameter whose type is a dataclass becomes an option for each field.

    Before it runs, a group with `spare` is shown the arguments named `file` and `fit_file`,
    so that it can refuse to write over them. If it gives no summary, which would hold the remarks
    on its file, they go to standard error.
    """

    def register(run: Callable[..., None]) -> None:
        hints = get_type_hints(run, include_extras=True)
        groups = {key: hint for key, hint in hints.items() if _is_group(hint)}
        by_name = {  # groups may share an option, such as --seed
            parameter.name: parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for key, own in inspect.signature(run).parameters.items()
            for parameter in (
                inspect.signature(groups[key]).parameters.values() if key in groups else [own]
            )
        }
        parameters = list(by_name.values())

        def flat(**given: Any) -> None:
            inputs = [given[key] for key in ("file", "fit_file") if given.get(key)]
            arguments: dict[str, Any] = {
                key: given.get(key) for key in inspect.signature(run).parameters
            }
            for key, group in groups.items():
                arguments[key] = made = group(
                    **{f.name: given[f.name] for f in dataclasses.fields(group)}
                )
                if hasattr(group, "spare"):
                    made.spare(inputs)
            run(**arguments)
            if "reading" in groups and not arguments["output"].gave_summary:
                arguments["reading"].remark()

        vars(flat)["__signature__"] = inspect.Signature(parameters)
        flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        parent.command(name, help=inspect.getdoc(run))(flat)

    return register


def _is_group(hint: Any) -> bool:
    return isinstance(hint, type) and dataclasses.is_dataclass(hint)
