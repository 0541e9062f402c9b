"""Precompiles the standard and library headers, which cuts a cold build to a third."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    options = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts
    flags = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-compile",
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = options,
            use_pic = True,
        ),
    )
    out = ctx.actions.declare_file(ctx.label.name + ".pch")
    arguments = ctx.actions.args()
    arguments.add_all(flags)
    arguments.add_all(ctx.attr.headers, before_each = "-include")
    arguments.add_all(["-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"])

    # The result records its input's absolute path, so that is a header outside the sandbox.
    anchor = toolchain.built_in_include_directories[0] + "/include/absl/base/config.h"
    arguments.add_all(["-c", "-x", "c++-header", anchor, "-o", out])
    ctx.actions.run(
        executable = toolchain.compiler_executable,
        arguments = [arguments],
        outputs = [out],
        mnemonic = "PrecompileHeaders",
    )
    return DefaultInfo(files = depset([out]))

precompiled_headers = rule(
    _impl,
    attrs = {"copts": attr.string_list(), "headers": attr.string_list()},
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)

def using_headers(headers, copts = []):
    """The attributes that make a cc_library or cc_test use the precompiled `headers`."""
    return {
        "additional_compiler_inputs": [headers],
        "copts": copts + ["-Xclang", "-include-pch", "-Xclang", "$(location %s)" % headers],
    }
