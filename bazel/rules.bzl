"""The two shapes of package in this project: a folder of C++, and a schema."""

load(":precompiled.bzl", "using_headers")

_SOURCE = using_headers(Label("//bazel:source_headers"))

# Test bodies are long and run once: optimising them only slows the build.
_TEST = using_headers(Label("//bazel:test_headers"), ["-O0"])

_ROOT = Label("//:BUILD.bazel").workspace_root or "."

def cc_folder(name, deps = [], test_deps = [], test_data = [], exclude = [], **kwargs):
    """A library of the folder's sources, and `NAME_test` of its `*_test.cc` files.

    Args:
      name: the library's name, by convention the folder's.
      deps: the library's dependencies.
      test_deps: further dependencies of the test.
      test_data: files that the test reads.
      exclude: sources that belong to another target.
      **kwargs: passed to cc_library.
    """
    native.cc_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = ["*_test.cc"] + exclude),
        hdrs = native.glob(["*.h"], exclude = exclude),
        deps = deps,
        **(_SOURCE | kwargs)
    )
    tests = native.glob(["*_test.cc"], allow_empty = True)
    if tests:
        # Only a library can take further compiler inputs.
        native.cc_library(
            name = name + "_test_cases",
            testonly = True,
            srcs = tests,
            deps = [name, "@xplainer_sdk//:gtest"] + test_deps,
            alwayslink = True,
            **_TEST
        )
        native.cc_test(
            name = name + "_test",
            size = "small",
            data = test_data,
            deps = [name + "_test_cases"],
        )

def cc_schema(name, imports = []):
    """A library `NAME` of the classes for `NAME.proto`.

    Args:
      name: the schema's file name without `.proto`.
      imports: the names of all schemas in this package that it imports, directly or not.
    """
    native.genrule(
        name = name + "_classes",
        srcs = [schema + ".proto" for schema in [name] + imports],
        outs = [name + ".pb.cc", name + ".pb.h"],
        cmd = "$(location @xplainer_sdk//:protoc) -I{root} --cpp_out=$(GENDIR)/{root} $(location {name}.proto)"
            .format(root = _ROOT, name = name),
        tools = ["@xplainer_sdk//:protoc"],
    )
    native.cc_library(
        name = name,
        srcs = [name + ".pb.cc"],
        hdrs = [name + ".pb.h"],
        deps = imports + ["@xplainer_sdk//:protobuf"],
        **_SOURCE
    )
