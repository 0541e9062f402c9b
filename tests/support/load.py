"""Many clients ask one server about runs that change, and check each answer as it comes."""

import contextlib
import hashlib
import http.client
import itertools
import random
import re
import shutil
import time
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from tests.support.changing_runs import Outcome, Query, make_runs
from tests.support.server import add_run, serve, wait_until
from tests.support.usage import Usage

WHOLE_TRACE = Query("trace_viewer")
QUERIES = [
    WHOLE_TRACE,
    Query("trace_viewer@", (("resolution", 500), ("thin_from", 0))),
    Query("trace_viewer@", (("search_prefix", "t"), ("search_limit", 100))),
    Query("overview_page"),
    Query("framework_op_stats", as_csv=True),
    Query("input_pipeline_analyzer"),
    # Only the server has a default for this.
    Query("memory_profile", (("thin_above", 20000),)),
    Query("explain"),
]
ATTEMPTS = 3  # The server's, on a run that changes while it is read.
SAMPLE_SECONDS = 0.25


@dataclass
class Result:
    capture_bytes: int  # In the log directory at the start.
    counts: Counter  # Of what happened, by name.
    mismatches: list
    before: Usage  # Having answered about one small capture.
    during: list  # Of (seconds, Usage).
    after: Usage  # With the clients and their runs gone, having answered about another.

    def leaks(self):
        return self.after.leaks_since(self.before)


def _outcome(reply):
    """None if the reply is cut short."""
    if reply.status != 200:
        cause = reply.read().decode()
        return Outcome(reply.status, "" if reply.status == 404 else cause)
    inflater = zlib.decompressobj(wbits=31) if reply.headers["Content-Encoding"] else None
    digest = hashlib.sha256()
    try:
        while piece := reply.read(256 << 10):
            digest.update(inflater.decompress(piece) if inflater else piece)
    except http.client.IncompleteRead:
        return None
    return Outcome(200, digest.hexdigest())


class Client:
    """Keeps its connection alive, as a browser does."""

    def __init__(self, server, runs, seed):
        self.connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=600)
        self.runs = runs
        self.changing = itertools.cycle(run for run in runs if len(run.versions) > 1)
        self.random = random.Random(seed)
        self.counts = Counter()
        self.mismatches = []

    def work(self, goes_on):
        actions = [self.ask_anything] * 10 + [self.change_a_run, self.hang_up]
        with contextlib.closing(self.connection):
            self.random.shuffle(actions)
            for done, action in enumerate(itertools.cycle(actions)):
                if not goes_on(done):
                    return
                action()

    def ask_anything(self):
        self.check(self.random.choice(self.runs), self.random.choice(QUERIES))

    def change_a_run(self):
        """While its trace is on the way; the very next answer must then show the change."""
        run = next(self.changing)
        self.check(run, WHOLE_TRACE, meanwhile=lambda: self.counts.update([run.change()]))
        self.check(run, self.random.choice(QUERIES))

    def hang_up(self):
        self.send(self.random.choice(self.runs), WHOLE_TRACE).read(100)
        self.connection.close()
        self.counts["hung up"] += 1

    def send(self, run, query):
        params = urlencode([("run", run.folder.name), ("tag", query.tool), *query.params])
        headers = {"Accept-Encoding": self.random.choice(["gzip", "identity"])}
        target = f"/{'data_csv' if query.as_csv else 'data'}?{params}"
        if self.connection.sock is not None:
            # The server may have closed it for being idle, while a file was copied.
            with contextlib.suppress(ConnectionError):
                self.connection.request("GET", target, headers=headers)
                return self.connection.getresponse()
            self.connection.close()
            self.counts["reconnected"] += 1
        self.connection.request("GET", target, headers=headers)
        return self.connection.getresponse()

    def check(self, run, query, meanwhile=lambda: None):
        changes_before = run.changes_done
        reply = self.send(run, query)
        is_streamed = reply.chunked
        meanwhile()
        outcome = _outcome(reply)
        changes = run.changes_begun - changes_before
        self.counts["requests"] += 1
        if outcome is None:
            self.connection.close()
        if outcome in run.outcomes_since(changes_before, query):
            kind = "equal, streamed" if is_streamed else "equal, whole"
            self.counts[kind if outcome.status == 200 else "equal, an error"] += 1
        elif outcome is None and is_streamed and changes > 0:
            self.counts["cut as the run changed"] += 1
        elif outcome and re.search("keeps? changing", outcome.content) and changes >= ATTEMPTS:
            self.counts["refused as the run kept changing"] += 1
        else:
            version = run.version(changes_before)
            self.mismatches.append(f"{run.folder.name}, {version} + {changes}, {query}: {outcome}")


def _usage_at_rest(server, logdir, run, is_at_rest):
    """Asks about a new small run, then gives the connections' sockets and threads time to end."""
    add_run(logdir, run, "tf211-two-hosts")
    server.json("data", run=run, tag="overview_page")
    with contextlib.suppress(AssertionError):  # What outlasts the wait is reported as a leak.
        wait_until(lambda: is_at_rest(Usage.of(server.process)))
    return Usage.of(server.process)


def run_load(folder, *server_options, clients, budget_bytes, capture_bytes, seconds=0, actions=0):
    """Each client goes on for at least `seconds`, and for at least `actions`."""
    runs = make_runs(folder, capture_bytes, QUERIES)
    logdir = folder / "logs"
    total_bytes = sum(file.stat().st_size for file in logdir.rglob("*.pb"))
    arguments = logdir, f"--memory={budget_bytes}", *server_options
    with serve(*arguments) as server, ThreadPoolExecutor(clients) as pool:
        sockets = Usage.of(server.process).sockets
        before = _usage_at_rest(server, logdir, "before", lambda now: now.sockets == sockets)
        start = time.monotonic()

        def goes_on(actions_done):
            return actions_done < actions or time.monotonic() < start + seconds

        crowd = [Client(server, runs, seed) for seed in range(clients)]
        jobs = [pool.submit(client.work, goes_on) for client in crowd]
        during = []
        while wait(jobs, SAMPLE_SECONDS).not_done:
            assert server.process.poll() is None, f"the server ended: {server.process.returncode}"
            during.append((time.monotonic() - start, Usage.of(server.process)))
        for job in jobs:
            job.result()
        shutil.rmtree(logdir / "plugins")
        after = _usage_at_rest(server, logdir, "after", lambda now: not now.leaks_since(before))
    counts = sum((client.counts for client in crowd), Counter())
    mismatches = [mismatch for client in crowd for mismatch in client.mismatches]
    return Result(total_bytes, counts, mismatches, before, during, after)
