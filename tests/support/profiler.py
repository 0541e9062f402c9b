"""A stand-in for the profiler server of JAX or TensorFlow."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf.wrappers_pb2 import BytesValue

EMPTY_TRACE = b"\x38\x01"


def holding(xspace):
    """A reply with these bytes as its field 8."""
    return b"\x42" + BytesValue(value=xspace).SerializeToString()[1:]


@contextlib.contextmanager
def replying(*replies):
    """The address of a server that gives these replies in turn. A status code is a refusal."""
    left = list(replies)

    def profile(_, context):
        reply = left.pop(0)
        return context.abort(reply, "planted") if isinstance(reply, grpc.StatusCode) else reply

    method = grpc.unary_unary_rpc_method_handler(profile)
    service = grpc.method_handlers_generic_handler(
        "tensorflow.ProfilerService", {"Profile": method}
    )
    server = grpc.server(ThreadPoolExecutor(1), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None).wait()
