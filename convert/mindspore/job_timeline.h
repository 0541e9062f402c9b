#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "convert/mindspore/python_text.h"
#include "xspace/import/mindspore/job.h"

namespace xplainer::mindspore {

enum class DeviceType : uint8_t { kAscend, kGpu };
enum class TimelinePart : uint8_t { kDisplay, kSummary };

// The display and summary that MindInsight draws, built from a job's events.
class JobTimeline {
 public:
  JobTimeline(const Job& job, DeviceType type, ResultDialect dialect);

  bool empty() const { return events_.empty(); }
  void Write(TimelinePart part, BufferedWriter& out) const;

 private:
  // An event's JSON before and after its times.
  struct Label {
    std::string before;
    std::string after;
    bool is_op = false;  // Whether it counts towards the total time.
  };

  struct Event {
    double start = 0;  // In milliseconds on Ascend and nanoseconds on a GPU.
    double duration_us = 0;
    uint32_t label = 0;
  };

  uint32_t AddLabel(std::string_view name, std::string_view tid, int64_t pid, std::string_view args,
                    bool is_op);
  void AddExecutions(const Job& job);
  void AddCollectives(const Job& job);
  void AddAicpu(const AicpuLog& log);
  void AddGpu(const GpuLog& log, int64_t device);
  void WriteDisplay(BufferedWriter& out) const;
  void WriteSummary(BufferedWriter& out) const;

  DeviceType type_;
  ResultDialect dialect_;
  std::vector<Label> labels_;
  std::vector<Event> events_;
  std::optional<double> origin_ms_;
  double aicpu_total_ms_ = 0;
  size_t stream_count_ = 0;
  size_t op_count_ = 0;
  size_t run_count_ = 0;
};

// The text of a stored display or summary, if the job has one. Throws if it is empty or malformed.
std::optional<std::string> StoredTimeline(const Job& job, DeviceType type, TimelinePart part);

}  // namespace xplainer::mindspore
