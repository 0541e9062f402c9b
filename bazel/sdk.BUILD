# The template of @xplainer_sdk. Clang finds every header itself, so a library is only its link
# flags, and header-only ones (RapidJSON, CLI11, Taskflow, cpp-httplib) need no target.

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")

package(default_visibility = ["//visibility:public"])

SDK = "{sdk}"

LIBRARIES = {
    "abseil": "{abseil}".split(" "),
    "brotli": ["-lbrotlidec"],
    "gtest": [
        "-lgmock_main",
        "-lgmock",
        "-lgtest",
    ],
    "protobuf": ["-lprotobuf"],
    "simdjson": ["-lsimdjson"],
    "snappy": ["-lsnappy"],
    "zlib": [SDK + "/lib/libz.a"],
    "zstd": [SDK + "/lib/libzstd.a"],
}

[cc_library(
    name = name,
    linkopts = linkopts,
) for name, linkopts in LIBRARIES.items()]

exports_files([
    "node",
    "node_modules/esbuild/bin/esbuild",
    "protoc",
])

filegroup(
    name = "npm_packages",
    srcs = glob(
        ["node_modules/**"],
        exclude = [
            "**/*.map",
            "**/*.md",
            "**/*.ts",
        ],
    ),
)

TOOLS = {
    "ar": "llvm-ar",
    "cpp": "clang-cpp",
    "gcc": "clang++",
    "ld": "ld.lld",
    "llvm-cov": "llvm-cov",
    "nm": "llvm-nm",
    "objcopy": "llvm-objcopy",
    "objdump": "llvm-objdump",
    "strip": "llvm-strip",
}

cc_toolchain_config(
    name = "config",
    abi_libc_version = "local",
    abi_version = "local",
    compiler = "clang",
    cpu = "k8",
    cxx_builtin_include_directories = [SDK],
    cxx_flags = [
        "-std=c++20",
        "-Wall",
        # Every x86-64 processor since 2008 has it, and stats are looked up with it.
        "-mpopcnt",
    ],
    host_system_name = "local",
    link_flags = [
        "-fuse-ld=lld",
        "-pthread",
        # Without --disable-new-dtags a user's LD_LIBRARY_PATH overrides our libraries.
        "-Wl,--as-needed,--disable-new-dtags,-rpath,$ORIGIN/lib",
    ],
    opt_compile_flags = [
        "-O2",
        "-DNDEBUG",
    ],
    target_libc = "local",
    target_system_name = "local",
    tool_paths = {role: SDK + "/bin/" + program for role, program in TOOLS.items()},
    toolchain_identifier = "local",
)

filegroup(name = "nothing")

cc_toolchain(
    name = "clang",
    all_files = ":nothing",
    compiler_files = ":nothing",
    dwp_files = ":nothing",
    linker_files = ":nothing",
    objcopy_files = ":nothing",
    strip_files = ":nothing",
    toolchain_config = ":config",
)

toolchain(
    name = "toolchain",
    toolchain = ":clang",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
