#pragma once

// What the framework says about the tasks that it gave the device.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xspace/import/mindspore/input.h"
#include "xspace/import/mindspore/job_files.h"

namespace xplainer::mindspore {

// The names of the numbers that framework files give for a tensor. An unknown one is "UNKNOWN".

std::string DataTypeName(std::string_view code, Backend backend);
std::string FormatName(std::string_view code, Backend backend);

// Task ids from this one on are unique on the device; lower ones only on their stream.
constexpr uint32_t kFirstUniqueTask = 25000;

// Identifies a task. As text it is "STREAM_TASK", or "TASK" if that is unique.
struct TaskKey {
  uint32_t stream = 0;
  uint32_t task = 0;

  static TaskKey Of(uint32_t stream, uint32_t task) {
    return {task < kFirstUniqueTask ? stream : 0, task};
  }
  // Throws BadLine.
  static TaskKey Parse(std::string_view text);
  std::string Text() const;
  uint64_t packed() const { return uint64_t{stream} << 32 | task; }
  bool operator==(const TaskKey&) const = default;
};

struct Task {
  uint32_t id = 0;
  uint32_t stream = 0;
  int64_t block_dim = 0;
};

struct Tensor {
  std::string role;  // "input_0", "output_1".
  std::optional<std::string> format;
  std::optional<std::string> data_type;
  std::optional<std::string> shape;
};

struct Op {
  std::string full_name;
  std::optional<Task> task;  // Its last one.
  // Whether the framework described it. If not, the name and type are read off the full name.
  bool is_described = false;
  std::string name;
  std::string type;
  std::string subgraph;
  std::vector<Tensor> tensors;
};

// A position in Framework::ops.
using OpIndex = uint32_t;

class Framework {
 public:
  // Throws if the raw files are another device's or come from two backends.
  void Read(const JobFiles& files, int64_t device, Notes& notes);
  // From `framework_raw_N.csv`.
  void ReadTable(const std::string& path);
  // A JSON map from task key to full name. It overrides what the framework files say.
  void ReadTaskNames(const std::string& path);

  // The last op of that name; one that is known by name alone is added.
  OpIndex OpNamed(std::string_view full_name);
  std::optional<OpIndex> OpOfTask(TaskKey key) const;
  bool names_tasks() const { return !op_by_task_.empty(); }

  std::vector<Op> ops;
  // How many of them, from the first, the framework files list; nothing if there are no such files.
  std::optional<size_t> listed_ops;
  // The ops at the tags of the step trace.
  std::map<int64_t, std::string> points;

 private:
  void ReadRaw(const JobFiles& files, Notes& notes);
  void AddDescribed(Op op);
  void AddTask(std::string_view full_name, Task task);

  absl::flat_hash_map<std::string, OpIndex> op_by_name_;
  absl::flat_hash_map<uint64_t, OpIndex> op_by_task_;
};

// "Default/net/Cast-op6" gives "Cast-op6" and "Cast".
std::string_view LastComponent(std::string_view full_name);
std::string_view TypeInName(std::string_view full_name);

}  // namespace xplainer::mindspore
