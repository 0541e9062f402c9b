"""The public targets, for a WORKSPACE or a module."""

_SOURCE_FOLDERS = ["bazel", "convert", "plugin", "protos", "scripts", "xspace"]

def _built_program_impl(ctx):
    root = ctx.path(Label("//:WORKSPACE")).dirname
    for folder in _SOURCE_FOLDERS:
        ctx.watch_tree(root.get_child(folder))
    scratch = ctx.path("scratch")
    ctx.report_progress("Building xplainer with its own compiler")
    built = ctx.execute(
        [
            root.get_child("scripts/bazel"),
            "--batch",
            "--nohome_rc",
            "--nosystem_rc",
            "--output_base=%s/base" % scratch,
            "build",
            "--symlink_prefix=%s/" % scratch,
            "//:xplainer",
        ],
        working_directory = str(root),
        timeout = 3 * 3600,
    )
    if built.return_code:
        fail("cannot build xplainer:\n" + built.stderr)
    copied = ctx.execute(["cp", "scratch/bin/xplainer", "xplainer"])
    if copied.return_code:
        fail(copied.stderr)
    ctx.delete(scratch)
    ctx.file("BUILD.bazel", 'exports_files(["xplainer"])')

built_program = repository_rule(
    _built_program_impl,
    environ = ["HOME", "XDG_CACHE_HOME"],
    doc = "Builds the program in a Bazel of its own, so that no toolchain enters the user's build.",
)

def _executable_impl(ctx):
    program = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = program, target_file = ctx.file.src, is_executable = True)
    return DefaultInfo(executable = program)

_executable = rule(
    _executable_impl,
    attrs = {"src": attr.label(allow_single_file = True)},
    executable = True,
)

def public_targets(name):
    """The program `name` and, in a WORKSPACE, the C++ `library`.

    Args:
      name: the program's name.
    """
    public = ["//visibility:public"]
    if native.module_name() == "xplainer":
        _executable(name = name, src = "@xplainer_program//:xplainer", visibility = public)
    else:
        native.cc_binary(name = name, deps = ["//plugin/cli"], visibility = public)
        native.alias(name = "library", actual = "//plugin/library", visibility = public)
