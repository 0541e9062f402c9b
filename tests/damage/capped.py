"""Runs the program under caps, so that a hang or a runaway allocation fails soon."""

import os
import resource

from tests.support.program import SANITIZER, run

MEMORY_BYTES = 1 << 30
CPU_SECONDS = 10


def run_capped(*arguments, memory_bytes=MEMORY_BYTES, **options):
    def cap():
        # Address space counts each thread's stack and heap, and there is a thread for each CPU.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    # A sanitizer reserves terabytes of address space, and is many times slower.
    return run(*arguments, preexec_fn=None if SANITIZER else cap, **options)
