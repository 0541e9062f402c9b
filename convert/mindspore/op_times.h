#pragma once

// The results that come from the executions of ops on the AI cores.

#include <cstdint>
#include <optional>
#include <vector>

#include "convert/mindspore/python_text.h"
#include "xspace/import/mindspore/job.h"

namespace xplainer::mindspore {

inline double TicksToMs(int64_t ticks) { return static_cast<double>(ticks) / kTicksPerMs; }

class OpTimes {
 public:
  struct TimedOp {
    const Op* op = nullptr;
    uint32_t stream = 0;  // Of its first execution.
    // The time of all its tasks for each run of its first.
    double average_ms = 0;
  };

  struct Run {
    uint32_t timed_op = 0;
    int64_t start = 0;
    int64_t duration = 0;
  };

  explicit OpTimes(const Job& job);

  // In order of first execution.
  const std::vector<TimedOp>& ops() const { return ops_; }
  // By start.
  const std::vector<Run>& runs() const { return runs_; }
  // Where MindSpore starts its timeline: ops named "assign..." run before the training does.
  std::optional<int64_t> FirstTick() const;

  void WriteComputeTimes(BufferedWriter& out) const;
  void WriteExecutions(BufferedWriter& out) const;
  void WriteFirstTick(BufferedWriter& out) const;
  void WriteDetailTable(BufferedWriter& out) const;
  void WriteTypeTable(BufferedWriter& out) const;

 private:
  double TotalMs() const;

  std::vector<TimedOp> ops_;
  std::vector<Run> runs_;
};

}  // namespace xplainer::mindspore
