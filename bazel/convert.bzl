"""Converts a capture as a step of a Bazel build."""

def _impl(ctx):
    arguments = ctx.actions.args()
    arguments.add("convert")
    arguments.add("--format", ctx.attr.format)
    arguments.add("--output", ctx.outputs.out)
    arguments.add_all(ctx.attr.hosts, format_each = "--host=%s")
    arguments.add_all(["--param=%s=%s" % pair for pair in ctx.attr.params.items()])
    if ctx.attr.table >= 0:
        arguments.add("--table", ctx.attr.table)
    arguments.add("--", ctx.attr.tool)
    arguments.add_all(ctx.files.srcs, expand_directories = False)
    ctx.actions.run(
        executable = ctx.executable._program,
        arguments = [arguments],
        inputs = ctx.files.srcs,
        outputs = [ctx.outputs.out],
        mnemonic = "XplainerConvert",
        progress_message = "Converting a capture to %{output}",
    )
    return DefaultInfo(runfiles = ctx.runfiles([ctx.outputs.out]))

_convert = rule(
    _impl,
    attrs = {
        "format": attr.string(values = ["json", "csv", "proto", "table"]),
        "hosts": attr.string_list(),
        "out": attr.output(mandatory = True),
        "params": attr.string_dict(),
        "srcs": attr.label_list(allow_files = True, allow_empty = False),
        "table": attr.int(default = -1),
        "tool": attr.string(mandatory = True),
        # The toolchain builds for this machine only, so a build for "exec" would be a second copy.
        "_program": attr.label(default = "//:xplainer", executable = True, cfg = "target"),
    },
)

def xplainer_convert(name, srcs, tool, format = "json", out = None, **kwargs):
    """Writes one tool's data for a capture, as `xplainer convert` does.

    Args:
      name: the target's name.
      srcs: the capture files, one for each host.
      tool: the tool's name, such as "kernel_stats" or "overview_page^".
      format: "json", "csv", "proto" or "table".
      out: the output file; by default the name with .json, .csv, .pb or .txt.
      **kwargs: `hosts` (a list), `table` (from 0), `params` (a dict) and the common attributes.
    """
    suffix = {"proto": "pb", "table": "txt"}.get(format, format)
    _convert(
        name = name,
        srcs = srcs,
        tool = tool,
        format = format,
        out = out or "%s.%s" % (name, suffix),
        **kwargs
    )
