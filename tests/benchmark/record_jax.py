"""Records a long JAX training loop on the CPU, with the Python tracer.

python -m tests.benchmark.record_jax FOLDER [--steps 230]
"""

import argparse

import jax
import jax.numpy as jnp

LAYERS = 8
WIDTH = 32


def loss(weights, batch):
    for weight in weights:
        batch = jnp.tanh(batch @ weight)
    return jnp.mean(batch**2)


def train_step(weights, batch):
    """Not compiled as a whole, so that each step runs much Python."""
    gradients = jax.grad(loss)(weights, batch)
    return [weight - 0.01 * gradient for weight, gradient in zip(weights, gradients, strict=True)]


def main(folder, steps):
    batch = jnp.ones((WIDTH, WIDTH))
    weights = train_step([jnp.eye(WIDTH)] * LAYERS, batch)
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 1
    with jax.profiler.trace(folder, profiler_options=options):
        for step in range(steps):
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                weights = jax.block_until_ready(train_step(weights, batch))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--steps", type=int, default=230)
    main(**vars(parser.parse_args()))
