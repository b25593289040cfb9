import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

from headpose.choices import DEFAULT_SMOOTHING, Method
from headpose.cli.options import MethodOption, ModelOption, NoTrackOption, SmoothingOption
from headpose.errors import InputError

LIMIT_NOT_MET = 3


def evaluate(
    path: Annotated[Path, Argument(help="A Biwi sequence, or a folder of them.")],
    method: MethodOption = None,
    model: ModelOption = None,
    smoothing: SmoothingOption = None,
    no_track: NoTrackOption = False,
    poses: Annotated[
        Path | None,
        Option(help="Score these saved poses instead: a .jsonl or .csv file, or a folder."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    report: Annotated[Path | None, Option(help="Write a self-contained .html report.")] = None,
    per_frame: Annotated[Path | None, Option(help="Write each frame's errors as CSV.")] = None,
    thresholds_mm: Annotated[str, Option(help="Position thresholds.")] = "10,15,20,25,30",
    thresholds_deg: Annotated[str, Option(help="Angle thresholds.")] = "5,10,15,20",
    require: Annotated[
        list[str] | None,
        Option(
            metavar="LIMIT",
            help='Exit with status 3 unless it holds, such as "geodesic_deg<=2" or "ok>=0.95". '
            "Can be repeated.",
        ),
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, help="Sequences to run at once. [default: by size and cores]")
    ] = None,
) -> None:
    """Score poses against the truth of Biwi sequences."""
    from headpose.evaluation import Estimated, SavedPoses, evaluate_sequences
    from headpose.evaluation.limits import parse_requirements, parse_thresholds
    from headpose.evaluation.per_frame import check_per_frame_destination, write_per_frame
    from headpose.outputs.files import check_destination

    thresholds = parse_thresholds(thresholds_mm), parse_thresholds(thresholds_deg)
    requirements = parse_requirements(require or [])
    if per_frame:
        check_per_frame_destination(per_frame)
    if report:
        check_destination(report, overwrite=True)
        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{report}: the report's name must end in .html")

    if poses is None:
        amount = DEFAULT_SMOOTHING if smoothing is None else smoothing
        estimated = Estimated(method or Method.FULL, model, not no_track, amount)
        evaluation = evaluate_sequences(path, estimated, jobs)
    elif method or model or smoothing is not None or no_track:
        raise InputError("--poses takes no --method, --model, --smoothing or --no-track")
    else:
        evaluation = evaluate_sequences(path, SavedPoses(poses), jobs=1)
    summary = evaluation.summary(*thresholds)
    checks = [requirement.check(evaluation.errors) for requirement in requirements]

    # Files come first, so that a reader who closes the pipe early cannot cost them.
    if per_frame:
        write_per_frame(per_frame, evaluation)
    if report:
        from headpose.evaluation.report import write_report

        write_report(report, path.resolve().name, evaluation, summary)
    if as_json:
        echo(json.dumps(summary | {"requirements": checks}, allow_nan=False))
    else:
        from headpose.evaluation.tables import print_summary

        print_summary(summary)

    for problem in evaluation.problems:
        echo(f"error: {problem}", err=True)
    for check in checks:
        if not check["met"]:
            value = "no head" if check["value"] is None else f"{check['value']:g}"
            echo(f"limit not met: {check['limit']}, got {value}", err=True)
    if evaluation.problems:
        raise Exit(1)
    if not all(check["met"] for check in checks):
        raise Exit(LIMIT_NOT_MET)
