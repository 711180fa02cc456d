"""The `dlq` commands and their options."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, get_args

from typer import Argument, Option

from snowfence._decide.outcomes import Reason
from snowfence._letters.letter import NO_REASON
from snowfence.cli._errors import CommandError
from snowfence.cli._options import AsJson, Profile, QueueName, Region, Yes
from snowfence.cli._queues import open_queue
from snowfence.cli._terminal import confirm, say_json, warn
from snowfence.cli.dlq import _dialogue
from snowfence.cli.dlq._dialogue import DlqRequest
from snowfence.cli.dlq._editor import body_in, edit_body, read_body
from snowfence.cli.dlq._printing import print_letter
from snowfence.cli.operations.dlq.bodies import difference
from snowfence.cli.operations.dlq.editing import edited_body
from snowfence.cli.operations.dlq.letters import as_listed, hook_warnings
from snowfence.cli.operations.dlq.old_letters import OldLetters
from snowfence.cli.operations.dlq.passes import open_dead_letters
from snowfence.cli.operations.dlq.removal import SLOWEST_RATE
from snowfence.cli.operations.dlq.saving import saving_to
from snowfence.cli.operations.dlq.selection import Criteria, parse_fields, parse_reason

_REASONS = (*get_args(Reason), NO_REASON)

Reasons = Annotated[
    list[str] | None,
    Option(
        "--reason",
        metavar="REASON",
        help=f"Take only dead letters with this reason: {', '.join(_REASONS)}.",
    ),
]
ErrorTypes = Annotated[
    list[str] | None,
    Option(
        "--error-type",
        metavar="NAME",
        help="Take only those that failed with this exception class.",
    ),
]
Ids = Annotated[
    list[str] | None,
    Option(
        "--id",
        metavar="ID",
        help="Take only this message. Give its id in the logs or in the dead-letter queue.",
    ),
]
Groups = Annotated[
    list[str] | None,
    Option("--group", metavar="NAME", help="Take only those of this message group."),
]
Tenants = Annotated[
    list[str] | None, Option("--tenant", metavar="NAME", help="Take only those of this tenant.")
]
Jobs = Annotated[
    list[str] | None, Option("--job", metavar="NAME", help="Take only those of this job.")
]
Where = Annotated[
    list[str] | None,
    Option(
        "--where",
        metavar="FIELD=VALUE",
        help="Take only those with this in their JSON body or arguments, as in customer.id=c1.",
    ),
]
Id = Annotated[
    str, Argument(metavar="ID", help="The message's id in the logs or in the dead-letter queue.")
]
Limit = Annotated[
    int | None, Option("--limit", min=1, metavar="N", help="Stop after this many dead letters.")
]
UnknownSource = Annotated[
    bool,
    Option(
        "--include-unknown-source",
        help="If queues share the dead-letter queue, also take the letters that a handler has "
        "copied, which do not say where they came from.",
    ),
]
Force = Annotated[bool, Option("--force", help="Also send a job whose on_dead_letter has run.")]
Save = Annotated[
    Path | None,
    Option(
        "--save", metavar="FILE", help="Save each dead letter to this new file before deleting it."
    ),
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Show which dead letters match, and change nothing.")
]
Rate = Annotated[
    float | None,
    Option(
        "--rate", min=SLOWEST_RATE, metavar="N", help="Send at most this many messages a second."
    ),
]


def list_(
    queue: QueueName,
    reasons: Reasons = None,
    error_types: ErrorTypes = None,
    ids: Ids = None,
    groups: Groups = None,
    jobs: Jobs = None,
    tenants: Tenants = None,
    where: Where = None,
    limit: Limit = None,
    as_json: AsJson = False,
    profile: Profile = None,
    region: Region = None,
) -> None:
    """Show the dead letters by reason and error, and leave them where they are.

    With --json, it prints one line for each message, body included. It exits with 1 if the
    listing is incomplete.

    \b
    Examples:
      snowfence dlq list orders
      snowfence dlq list orders --where customer.id=c1
      snowfence dlq list shop --job send_receipt --where order_id=7
      snowfence dlq list orders --reason exhausted --json > failed.jsonl
    """
    criteria = _criteria(
        reasons, error_types, ids, groups, jobs, tenants, where, limit, include_unknown_source=True
    )
    request = _open(queue, profile, region, criteria, as_json=as_json)
    if others := request.letters.other_queues:
        warn(
            f"{request.letters.source.name} shares {request.letters.dlq.name} with "
            f"{', '.join(sorted(others))}. "
            "Dead letters that do not say whose they are, are listed too."
        )
    _dialogue.list_all(request)


def show(
    queue: QueueName,
    id_: Id,
    as_json: AsJson = False,
    profile: Profile = None,
    region: Region = None,
) -> None:
    """Show one dead letter whole: its reason, attributes, body and traceback.

    \b
    Examples:
      snowfence dlq show orders 5fea7756-0ea4-451a-a703-a558b933e274
    """
    criteria = Criteria(ids=_values("ID", [id_], whole=True), include_unknown_source=True)
    request = _open(queue, profile, region, criteria, as_json=as_json)
    letter = _dialogue.find(request)
    if as_json:
        say_json(as_listed(letter))
    else:
        print_letter(request.letters.storage, letter)


def redrive(
    queue: QueueName,
    reasons: Reasons = None,
    error_types: ErrorTypes = None,
    ids: Ids = None,
    groups: Groups = None,
    jobs: Jobs = None,
    tenants: Tenants = None,
    where: Where = None,
    limit: Limit = None,
    rate: Rate = None,
    force: Force = False,
    include_unknown_source: UnknownSource = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: AsJson = False,
    profile: Profile = None,
    region: Region = None,
) -> None:
    """Send dead letters back to their queue.

    A dead letter is deleted only once SQS has confirmed that it was sent. If it fails again, it
    returns to the dead-letter queue. After a fix, send one with --limit 1, and watch it succeed
    before you send the rest.

    \b
    Examples:
      snowfence dlq redrive orders --limit 1
      snowfence dlq redrive orders --error-type ConnectionError --rate 20 --yes
    """
    criteria = _criteria(
        reasons,
        error_types,
        ids,
        groups,
        jobs,
        tenants,
        where,
        limit,
        include_unknown_source=include_unknown_source,
    )
    criteria = replace(criteria, force=force)
    request = replace(_open(queue, profile, region, criteria, as_json=as_json), to_redrive=True)
    if dry_run:
        _dialogue.rehearse(request, "redrive")
        return
    if not yes:
        request = _dialogue.ask(
            request, f"Send {{}} back to {request.letters.source.arn}?", also_unseen=True
        )
    _dialogue.remove(
        request, lambda sweep: sweep.redrive(rate=rate), doing="Redriving", did="Redrove"
    )


def edit(
    queue: QueueName,
    id_: Id,
    body_file: Annotated[
        Path | None,
        Option(
            "--body-file",
            metavar="FILE",
            help="Read the new body from this file, or - for stdin, instead of opening $EDITOR.",
        ),
    ] = None,
    force: Force = False,
    include_unknown_source: UnknownSource = False,
    yes: Yes = False,
    as_json: AsJson = False,
    profile: Profile = None,
    region: Region = None,
) -> None:
    """Mend a dead letter's body, or a job's arguments, and send it back to its queue.

    It shows the difference and any steps that have finished, and asks you to confirm. The dead
    letter is deleted only once SQS has confirmed that the new body was sent.

    \b
    Examples:
      snowfence dlq edit orders 5fea7756-0ea4-451a-a703-a558b933e274
      snowfence dlq edit orders 5fea7756-0ea4-451a-a703-a558b933e274 --body-file fixed.json --yes
    """
    text = read_body(body_file) if body_file else None
    ids = _values("ID", [id_], whole=True)
    criteria = Criteria(ids=ids, force=force, include_unknown_source=include_unknown_source)
    request = replace(_open(queue, profile, region, criteria, as_json=as_json), to_redrive=True)
    letter, source = _dialogue.find(request), request.letters.source
    if text is None:
        body = edit_body(letter, source)
    else:
        body = edited_body(letter, body_in(text, letter), source)
    old = OldLetters(request.letters.ledger, source.read_at)
    old.add([letter])
    warnings = *request.letters.ledger.if_edited(letter), *old.warnings()
    for line in (*difference(letter.body, body), *hook_warnings(letter), *warnings):
        warn(line)
    if not yes:
        confirm(f"Send this to {source.arn}, and delete the dead letter?")
    request = replace(request, criteria=replace(criteria, approved_ids={letter.id}, limit=1))
    _dialogue.remove(
        request, lambda sweep: sweep.redrive(body=body), doing="Sending", did="Edited and redrove"
    )


def drop(
    queue: QueueName,
    reasons: Reasons = None,
    error_types: ErrorTypes = None,
    ids: Ids = None,
    groups: Groups = None,
    jobs: Jobs = None,
    tenants: Tenants = None,
    where: Where = None,
    limit: Limit = None,
    save: Save = None,
    include_unknown_source: UnknownSource = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: AsJson = False,
    profile: Profile = None,
    region: Region = None,
) -> None:
    """Delete dead letters that will never succeed. Without --save, this cannot be undone.

    \b
    Examples:
      snowfence dlq drop orders --reason rejected --save rejected.jsonl
      snowfence dlq drop accounts.fifo --group account-1
    """
    criteria = _criteria(
        reasons,
        error_types,
        ids,
        groups,
        jobs,
        tenants,
        where,
        limit,
        include_unknown_source=include_unknown_source,
    )
    request = _open(queue, profile, region, criteria, as_json=as_json)
    if dry_run:
        _dialogue.rehearse(request, "drop")
        return
    with saving_to(save) if save else nullcontext() as saver:
        if not yes:
            how = f"after saving to {save}" if save else "for good"
            archive = " and its archive" if request.letters.storage.archived.letters else ""
            question = f"Delete {{}} from {request.letters.dlq.arn}{archive} {how}?"
            request = _dialogue.ask(request, question, also_unseen=bool(save))
        _dialogue.remove(request, lambda sweep: sweep.drop(saver), doing="Dropping", did="Dropped")


def _criteria(
    reasons: list[str] | None,
    error_types: list[str] | None,
    ids: list[str] | None,
    groups: list[str] | None,
    jobs: list[str] | None,
    tenants: list[str] | None,
    where: list[str] | None,
    limit: int | None,
    *,
    include_unknown_source: bool,
) -> Criteria:
    wanted = set(map(parse_reason, _values("--reason", reasons)))
    if strange := wanted.difference(_REASONS):
        raise CommandError(f"--reason is {min(strange)!r}. Use one of {', '.join(_REASONS)}.")
    return Criteria(
        include_unknown_source=include_unknown_source,
        reasons=wanted,
        error_types=_values("--error-type", error_types),
        ids=_values("--id", ids),
        # The name of a group, a job or a tenant may hold a comma.
        groups=_values("--group", groups, whole=True),
        jobs=_values("--job", jobs, whole=True),
        tenants=_values("--tenant", tenants, whole=True),
        fields=parse_fields(where or ()),
        limit=limit,
    )


def _values(option: str, given: Iterable[str] | None, *, whole: bool = False) -> set[str]:
    parts = (part for value in given or () for part in ([value] if whole else value.split(",")))
    values = {part.strip() for part in parts} - {""}
    # An unset shell variable must not turn a filter into "everything".
    if given and not values:
        raise CommandError(f"{option} is empty. Give it a value, or leave it out.")
    return values


def _open(
    queue: str, profile: str | None, region: str | None, criteria: Criteria, *, as_json: bool
) -> DlqRequest:
    letters = open_dead_letters(*open_queue(queue, profile, region))
    for line in letters.warnings():
        warn(line)
    return DlqRequest(letters, criteria, as_json=as_json)
