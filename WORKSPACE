workspace(name = "xplainer")

load("//bazel:deps.bzl", "xplainer_deps")

xplainer_deps()
