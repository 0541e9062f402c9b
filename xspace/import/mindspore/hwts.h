#pragma once

// The log of an Ascend device's hardware task scheduler (HWTS), and the executions of ops in it.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "xspace/import/mindspore/framework.h"
#include "xspace/import/mindspore/input.h"

namespace xplainer::mindspore {

constexpr std::string_view kHwtsTypeNames[] = {"Start of task", "End of task", "Start of block",
                                               "End of block", "Block PMU"};

struct HwtsRecord {
  enum Type : uint8_t { kTaskStart, kTaskEnd, kBlockStart, kBlockEnd, kBlockCounters };

  Type type = kTaskStart;
  uint32_t count = 0;
  uint32_t core = 0;
  uint32_t block = 0;
  TaskKey key;
  std::optional<uint64_t> tick;  // Nothing if the counter overflowed.
  uint32_t stream = 0;
};

// The raw log if there is one, otherwise its stored text, otherwise nothing.
std::vector<JobFile> HwtsFiles(const JobFiles& files);
void ForEachHwtsRecord(Slices slices, Notes& notes,
                       absl::FunctionRef<void(const HwtsRecord&)> visit);

// One run of an op's task on the AI cores. Times are ticks.
struct Execution {
  OpIndex op = 0;
  uint32_t stream = 0;
  TaskKey key;  // Unknown if it was read from a stored list.
  int64_t start = 0;
  int64_t duration = 0;
};

// Pairs each start with the next end on its stream. In the order of their starts in the log.
std::vector<Execution> FindExecutions(Slices log, const Framework& framework, Notes& notes);
// From `output_timeline_data_N.txt`.
std::vector<Execution> ReadExecutionList(Slices list, Framework& framework, Notes& notes);

}  // namespace xplainer::mindspore
