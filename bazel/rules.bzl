"""The two shapes of package in this project: a folder of C++, and a schema."""

load(":layers.bzl", "visibility_of")
load(":precompiled.bzl", "using_headers")

_SOURCE = using_headers(Label("//bazel:source_headers"))

# Test bodies are long and run once: optimising them only slows the build.
_TEST = using_headers(Label("//bazel:test_headers"), ["-O0"])

_ROOT = Label("//:BUILD.bazel").workspace_root or "."

def _as_one_unit(name, sources):
    """Joins sources, so that the headers and templates that they share are compiled once."""
    if len(sources) < 2:
        return sources
    native.genrule(
        name = name + "_unit",
        srcs = sources,
        outs = [name + "_unit.cc"],
        cmd = """awk 'FNR == 1 { print "#line 1 \\"" FILENAME "\\"" } 1' $(SRCS) >$@""",
    )
    return [name + "_unit.cc"]

def cc_folder(name, deps = [], test_deps = [], apart = [], exclude = [], **kwargs):
    """A library of the sources in a folder and below it, and `NAME_test` of the `*_test.cc` files.

    The sources are compiled as one unit, so their private names must differ.

    Args:
      name: the library's name, by convention the folder's.
      deps: the library's dependencies.
      test_deps: further dependencies of the test.
      apart: sources with a large library's header, which an edit to the others should not compile.
      exclude: sources that belong to another target.
      **kwargs: passed to cc_library.
    """
    sources = native.glob(["**/*.cc"], exclude = ["**/*_test.cc"] + apart + exclude)
    native.cc_library(
        name = name,
        srcs = _as_one_unit(name, sources) + apart,
        hdrs = native.glob(["**/*.h"], exclude = exclude),
        deps = deps,
        visibility = visibility_of(native.package_name()),
        **(_SOURCE | kwargs)
    )
    tests = native.glob(["**/*_test.cc"], allow_empty = True)
    if tests:
        # Only a library can take further compiler inputs.
        native.cc_library(
            name = name + "_test_cases",
            testonly = True,
            srcs = _as_one_unit(name + "_test", tests),
            deps = [name, "@xplainer_sdk//:gtest"] + test_deps,
            alwayslink = True,
            **_TEST
        )
        native.cc_test(name = name + "_test", size = "small", deps = [name + "_test_cases"])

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
