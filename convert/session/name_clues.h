#pragma once

// What recorders and their users put into the names of files and folders.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace xplainer::session {

struct NameClues {
  // Without copy marks and the suffixes of compressions: "rank1.json" for "rank1 (1).json.gz".
  std::string original;
  bool has_copy_mark = false;
  // Without the format's suffix too: "rank1".
  std::string stem;

  std::optional<int64_t> rank;  // Of "rank1", "rank_1" or "rank-1".
  std::string host_label;       // Such as "worker-3" or "nodeB", in lower case; may be empty.

  // A date with a time of day, or a count since 1970. Its time zone is unknown.
  std::optional<int64_t> time_ns;
  // PyTorch and MindSpore name a recording WORKER.TIME, and a worker MACHINE_PID by default.
  std::string worker;
  std::string machine;

  // In a name without a time, the last number that is no rank's or host's: 10 in "trace_10".
  std::optional<int64_t> cycle;
  // The stem without its time or cycle, which successive recordings of a host share.
  std::string series;

  static NameClues Of(std::string_view name);
};

// The text with '#' for each number.
std::string ShapeOf(std::string_view name);

}  // namespace xplainer::session
