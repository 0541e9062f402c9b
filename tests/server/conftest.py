import sys

import pytest

from tests.support.server import free_port, running, wait_for_port

WORKLOAD = """
import sys, time, jax
square = jax.jit(lambda x: x @ x)
x = square(jax.numpy.ones((8, 8)))
server = jax.profiler.start_server(int(sys.argv[1]))
while True:
    with jax.profiler.TraceAnnotation("planted_work"):
        square(x).block_until_ready()
    time.sleep(0.01)
"""


@pytest.fixture(scope="module")
def profiled_address():
    """Of a JAX program that runs a profiler server and marks its work as `planted_work`."""
    port = free_port()
    with running([sys.executable, "-c", WORKLOAD, port]) as process:
        wait_for_port(process, port)
        yield f"127.0.0.1:{port}"
