"""The process that `snowfence run` starts. It writes a line for each batch and each message."""

import json
import logging
import math
import signal
import sys
from collections.abc import Callable, Mapping
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from snowfence.cli.messages._loading import PlainText, batch_size_of, explain_import, load_handler
from snowfence.cli.messages._trial import Trial


def _run(job: Mapping[str, Any], tell: Callable[..., None]) -> None:
    try:
        handler, decorated = load_handler(job)
    except Exception as error:
        tell(problem=explain_import(error, job))
        return
    routes = [route for function in decorated for route in function.routes]
    rate = min([math.inf, *(route.rate_per_second or math.inf for route in routes)])
    size = job["batch_size"] or batch_size_of(decorated)
    # No call takes more than a second's worth, and the rest would wait on the invocation's time.
    size = max(1, int(min(size, rate)))
    if rate < math.inf and not job["restarted"]:
        print(f"The calls are real, so they keep to rate_per_second={rate:g} in real time.")
    options = job["options"] | {"batch_size": size}
    trial = Trial(handler, tell, interval=1 / rate, just_called=job["restarted"], **options)
    with Path(job["inputs"]).open("rb") as file:
        lines, ended = islice(enumerate(file), job["start"], None), set(job["ended"])
        waiting = ((index, json.loads(line)[1]) for index, line in lines if index not in ended)
        for count in chain(job["first_sizes"], repeat(size)):
            if not (batch := dict(islice(waiting, count))):
                return
            tell(batch=list(batch))
            trial.run(batch)


def _main(job_path: str, results_path: str) -> None:
    # The engine would take a KeyboardInterrupt for the running message's failure.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.stdout = sys.stderr = PlainText(
        sys.stderr.buffer, sys.stderr.encoding, "backslashreplace", write_through=True
    )
    # Splitting a bulk call defers hundreds at a time, which would bury the failures.
    logging.getLogger("snowfence").addFilter(lambda line: line.msg != "message_deferred")
    job = json.loads(Path(job_path).read_text(encoding="utf-8"))
    with Path(results_path).open("w", encoding="utf-8") as results:
        _run(job, lambda **result: print(json.dumps(result), file=results, flush=True))


if __name__ == "__main__":
    _main(*sys.argv[1:])
