"""The compiler and libraries, from the pinned conda-forge environment."""

# Bazel's own tools load these three repositories, and would download them. A workspace that does
# not define them gets stand-ins, whose rules are Bazel's built-in ones and so do their real work.
def _built_in(rules):
    return "".join(["%s = native.%s\n" % (rule, rule) for rule in rules])

_STUBS = {
    "bazel_skylib": {"bzl_library.bzl": """
def bzl_library(name, srcs = [], deps = [], **kwargs):
    native.filegroup(name = name, srcs = srcs + deps, **kwargs)
"""},
    "rules_cc": {"cc/defs.bzl": _built_in(["cc_library", "cc_toolchain", "cc_toolchain_suite"])},
    "rules_python": {"python/defs.bzl": _built_in(["py_binary", "py_test"])},
}

def _stub_impl(ctx):
    for path, text in ctx.attr.files.items():
        ctx.file(path, text)
        ctx.file(path[:path.rfind("/") + 1] + "BUILD.bazel")

_stub = repository_rule(_stub_impl, attrs = {"files": attr.string_dict()})

def _install_npm_packages(ctx, sdk):
    for name in ["package.json", "package-lock.json"]:
        ctx.file(name, ctx.read(Label("//plugin/web:" + name)), executable = False)
    installed = ctx.execute(
        [sdk + "/bin/npm", "ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit"],
        environment = {"PATH": sdk + "/bin:" + ctx.os.environ.get("PATH", "")},
    )
    if installed.return_code:
        fail("cannot install the pages' libraries:\n" + installed.stderr)

def _sdk_impl(ctx):
    ctx.watch(Label("//bazel:env/sdk.txt"))
    installed = ctx.execute([ctx.path(Label("//:scripts/env")), "sdk"], timeout = 3600)
    if installed.return_code:
        fail("cannot install the compiler and libraries:\n" + installed.stderr)
    sdk = installed.stdout.strip()
    ctx.symlink(sdk + "/bin/protoc", "protoc")
    ctx.symlink(sdk + "/bin/node", "node")
    _install_npm_packages(ctx, sdk)
    abseil = [
        str(path)
        for path in ctx.path(sdk + "/lib").readdir()
        if path.basename.startswith("libabsl_") and path.basename.endswith(".a")
    ]
    ctx.template("BUILD.bazel", Label("//bazel:sdk.BUILD"), {
        "{abseil}": " ".join(sorted(abseil)),
        "{sdk}": sdk,
    })

_sdk = repository_rule(_sdk_impl, environ = ["HOME", "XDG_CACHE_HOME"])

def xplainer_deps():
    """Defines @xplainer_sdk and registers its C++ toolchain."""
    for name, files in _STUBS.items():
        if not native.existing_rule(name):
            _stub(name = name, files = files)
    _sdk(name = "xplainer_sdk")
    native.register_toolchains("@xplainer_sdk//:toolchain")
