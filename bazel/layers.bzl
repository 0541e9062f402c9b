"""Which folders may depend on which."""

# From the bottom up. A folder is visible to its own subfolders and to the folders after it.
_LAYERS = [
    "protos",
    "xspace/base",
    "xspace/model",
    "xspace/import/xspace",
    "xspace/testing",
    "xspace/import",
    "xspace/hlo",
    "xspace/vocabulary",
    "xspace/link",
    "xspace/run",
    "convert/summary",
    "convert/job",
    "convert/session",
    "convert/views",
    "convert/xprof",
    "convert/explain",
    # No analysis can reach these two, and so none can format its own results.
    "convert/emit",
    "convert/render",
    "convert/tools/registry",
    "convert/export/registry",
    "convert/mindspore",
    "convert/tools",
    "convert/pages",
    "convert/export",
    "convert/query",
    "plugin/web",
    "plugin/report",
    "plugin/server",
    "plugin/library",
    "plugin/cli",
    "tests",
]

def _layer_of(package):
    enclosing = [layer for layer in _LAYERS if (package + "/").startswith(layer + "/")]
    if not enclosing:
        fail("add %s to the layers in bazel/layers.bzl" % package)
    return _LAYERS.index(max(enclosing))

def visibility_of(package):
    """The `visibility` of a package's library."""
    above = _LAYERS[_layer_of(package):]
    return ["//:__pkg__"] + ["//%s:__subpackages__" % layer for layer in above]
