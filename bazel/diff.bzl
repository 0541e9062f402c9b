"""Fails a Bazel test when a run is slower than its baseline."""

def xplainer_diff_test(name, base, new, fail_above, **kwargs):
    """Compares two runs, as `xplainer diff --fail-above` does. Incomparable runs fail.

    Args:
      name: the test's name.
      base: the baseline's capture files, one for each host.
      new: those of the run to judge.
      fail_above: by how many percent a step may be slower.
      **kwargs: the common attributes of tests.
    """
    program = Label("//:xplainer")
    paths = lambda labels: ["$(rootpaths %s)" % label for label in labels]
    native.sh_test(
        name = name,
        srcs = [Label("//bazel:diff_test.sh")],
        args = ["$(rootpath %s)" % program, str(fail_above)] + paths(base) + ["--"] + paths(new),
        data = [program] + depset(base + new).to_list(),
        **({"size": "small"} | kwargs)
    )
