"""Profiles one call of each of some programs on the CPU: record_programs.py OUT_DIR.

Beside the capture goes facts.json: JAX's own analyses, and the multiply-adds of each program's
matmuls and convolutions in closed form.
"""

import json
import sys
from pathlib import Path

import jax
import numpy as np
from jax import lax
from jax import numpy as jnp
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

DEVICES = 2
jax.config.update("jax_num_cpu_devices", DEVICES)


def conv(x, k, stride=1, padding="VALID", **options):
    layout = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(
        x, k, (stride, stride), padding, dimension_numbers=layout, **options
    )


def attention(q, k, v):
    return jax.nn.softmax(jnp.einsum("hqd,hkd->hqk", q, k)) @ v


def scan(x, weights):
    return lax.scan(lambda carry, w: (jnp.tanh(carry @ w), None), x, weights)[0]


def remat(x, w):
    layer = jax.checkpoint(lambda x, w: jnp.sin(x @ w))
    return jax.value_and_grad(lambda w: layer(x, w).sum())(w)


def conv_pullback(argument, **options):
    def pullback(x, k, cotangent):
        return jax.vjp(lambda x, k: conv(x, k, **options), x, k)[1](cotangent)[argument]

    return pullback


def sharded(body, in_specs, out_specs):
    mesh = Mesh(np.array(jax.devices()), ("d",))
    return jax.shard_map(body, mesh=mesh, in_specs=in_specs, out_specs=out_specs, check_vma=False)


IMAGE, KERNEL = (2, 9, 9, 4), (3, 3, 4, 8)
# Each has its function, the shapes of its arguments and its multiply-adds on all devices.
PROGRAMS = {
    "matmul": (jnp.matmul, [(64, 32), (32, 48)], 64 * 32 * 48),
    "batched_matmul": (jnp.matmul, [(3, 16, 32), (3, 32, 8)], 3 * 16 * 32 * 8),
    "dense_layer": (lambda x, w, b: jnp.tanh(x @ w + b), [(8, 32), (32, 16), (16,)], 8 * 32 * 16),
    "strided_conv": (lambda x, k: conv(x, k, 2), [IMAGE, KERNEL], 2 * 4 * 8 * (4 * 3) ** 2),
    # Of the 27 pairs of output and kernel position on an axis, 2 touch only padding.
    "padded_conv": (lambda x, k: conv(x, k, 1, "SAME"), [IMAGE, KERNEL], 2 * 4 * 8 * 25**2),
    "grouped_conv": (
        lambda x, k: conv(x, k, feature_group_count=2),
        [IMAGE, (3, 3, 2, 8)],
        2 * 2 * 8 * (7 * 3) ** 2,
    ),
    "strided_input_gradient": (
        conv_pullback(0, stride=2),
        [IMAGE, KERNEL, (2, 4, 4, 8)],
        2 * 4 * 8 * (4 * 3) ** 2,
    ),
    "strided_filter_gradient": (
        conv_pullback(1, stride=2),
        [IMAGE, KERNEL, (2, 4, 4, 8)],
        2 * 4 * 8 * (4 * 3) ** 2,
    ),
    "grouped_input_gradient": (
        conv_pullback(0, feature_group_count=2),
        [IMAGE, (3, 3, 2, 8), (2, 7, 7, 8)],
        2 * 2 * 8 * (7 * 3) ** 2,
    ),
    "attention": (attention, [(2, 32, 16)] * 3, 2 * 2 * 32 * 32 * 16),
    "scan": (scan, [(16, 64), (5, 64, 64)], 5 * 16 * 64 * 64),
    # The CPU's compiler merges the recomputed matmul with the first.
    "remat": (remat, [(16, 32), (32, 32)], 2 * 16 * 32 * 32),
    "all_reduce": (
        sharded(lambda x, w: lax.psum(x @ w, "d"), (P(None, "d"), P("d")), P()),
        [(16, 64), (64, 32)],
        16 * 64 * 32,
    ),
    "all_gather": (
        sharded(lambda x, w: lax.all_gather(x, "d", tiled=True) @ w, (P("d"), P()), P()),
        [(16, 64), (64, 32)],
        DEVICES * 16 * 64 * 32,
    ),
}


def compile_as(name, function, arguments):
    def program(*values):
        return function(*values)

    program.__name__ = name
    return jax.jit(program, keep_unused=True).lower(*arguments).compile()


def main(out):
    calls, facts = [], {}
    for name, (function, shapes, multiply_adds) in PROGRAMS.items():
        arguments = [np.ones(shape, np.float32) for shape in shapes]
        compiled = compile_as(name, function, arguments)
        calls.append((compiled, arguments))
        memory = compiled.memory_analysis()
        facts[name] = {
            "multiply_adds": multiply_adds,
            "devices": DEVICES if name.startswith("all_") else 1,
            "cost": compiled.cost_analysis(),
            "text": compiled.as_text(),
            "argument_bytes": memory.argument_size_in_bytes,
            "output_bytes": memory.output_size_in_bytes,
            "temp_bytes": memory.temp_size_in_bytes,
        }
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with jax.profiler.trace(out, profiler_options=options):
        for compiled, arguments in calls:
            jax.block_until_ready(compiled(*arguments))
    (out / "facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
