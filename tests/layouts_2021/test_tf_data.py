from collections import Counter

import pytest

from tests.layouts_2021.reference import comparable, stored_answers, stored_json
from tests.support.captures import capture, xspace_files
from tests.support.comparison import Rule, compare
from tests.support.program import convert, rows
from tests.support.raw import PlaneBuilder, new_xspace, read_events, read_xspace, write_xspace

TOOL = "tf_data_bottleneck_analysis"


def calls(file):
    events = read_events(file)
    return [e for e in events if e.name.startswith("Iterator:") and e.name.count("::") == 1]


@pytest.mark.parametrize("name", ["tf211-slow-map", "tf219-slow-map"])
def test_blames_the_planted_map(name):
    _, summary, bottlenecks = convert(TOOL, capture(name))
    (finding,) = rows(bottlenecks)
    assert "<b>Map</b>" in finding["bottleneck"] and "num_parallel_calls" in finding["suggestion"]
    assert bottlenecks["p"]["is_input_bound"] == "true"
    durations = [call.duration_ps for call in calls(xspace_files(capture(name))[0])]
    (pipeline,) = rows(summary)
    expected = min(durations), sum(durations) // len(durations), max(durations)
    assert [pipeline[key] for key in ("min", "mean", "max")] == [ps // 10**6 for ps in expected]
    assert pipeline["num_calls"] == len(durations)


def test_hosts_of_one_name_stay_apart_and_names_stay_text(tmp_path):
    for file, duration_us in ("a", 10), ("b", 70):
        space = new_xspace()
        space.hostnames.append("machine")
        PlaneBuilder(space, "/host:CPU").add("main", "Iterator::<img>", 0, duration_us, id=1)
        write_xspace(space, tmp_path / f"{file}.xplane.pb")
    answer = convert(TOOL, tmp_path)
    found = [(row["host"], row["max"], row["num_slow_calls"]) for row in rows(answer[1])]
    assert found == [("machine (a)", 10, 0), ("machine (b)", 70, 1)]
    assert "&lt;img&gt;" in str(answer) and "<img>" not in str(answer)


def with_labels(graph):
    """Makes each node's label a part of its name."""
    for row in graph["rows"]:
        row["c"][3]["v"] += row["c"][3]["f"]
    return graph


@pytest.mark.parametrize(("name", "tool"), stored_answers(TOOL))
def test_against_2021(name, tool):
    files = xspace_files(capture(name))
    recorded_names = [tuple(read_xspace(file).hostnames) for file in files]
    mixed = len(set(recorded_names)) < len(files)
    durations = sorted((call.duration_ps for call in calls(files[0])), reverse=True)

    def tied(difference):
        return Counter(durations)[durations[difference.ours]] > 1 and (
            durations[difference.ours] == durations[difference.theirs]
        )

    def splits_evenly(difference):
        """A call has an iterator that takes exactly half of it, and the row is one of the two."""
        halves = [
            (call, event)
            for call in calls(files[0])
            for event in read_events(files[0])
            if event.stats.get("parent_id") == call.stats["id"]
            and call.start_ps <= event.start_ps < call.end_ps
            and 2 * event.duration_ps == call.duration_ps
        ]
        starts = [f"Start Time: {event.start_ps // 10**6} us" for pair in halves for event in pair]
        return any(start in difference.path[1][0] for start in starts)

    rules = [
        Rule("of equal self times, hash order picks the bottleneck", "rows/*/type", splits_evenly),
        Rule("files of one host name are mixed", "rows/*/host|rank|num_calls", lambda _: mixed),
        Rule("files of one host name share rows", "rows/*", lambda d: mixed and len(d.path) == 2),
        Rule("calls of equal length are ranked in hash order", "rows/*/rank", tied),
    ]
    ours, theirs = (
        [comparable(with_labels(graph), "name"), comparable(summary, "max"), comparable(findings)]
        for graph, summary, findings in (convert(tool + "^", *files), stored_json(name, tool))
    )
    for tables in zip(ours, theirs, strict=True):
        compare(f"{tool}^ vs the converter of 2021", *tables, rules)
