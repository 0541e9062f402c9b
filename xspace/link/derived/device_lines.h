#pragma once

// The lines derived for each kind of device.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xspace/hlo/modules.h"
#include "xspace/link/derived/derived_lines.h"
#include "xspace/link/derived/stack_line.h"
#include "xspace/link/groups.h"
#include "xspace/link/ops.h"

namespace xplainer::link {

// What the derived lines of all GPUs read outside their own planes.
struct GpuSources {
  // The host's launches of one group on one GPU.
  struct LaunchTotals {
    TimeSpan span = TimeSpan::None();
    int64_t count = 0;
    int64_t total_ps = 0;
    int64_t longest_ps = 0;
  };

  explicit GpuSources(const Capture& capture);

  // What is wrong with the programs that the kernels belong to.
  std::vector<std::string> Notes() const;

  const Groups& groups;
  const Ops& ops;
  const hlo::Modules* modules = nullptr;  // Null if no kernel names a program.
  std::vector<uint64_t> program_ids;
  absl::flat_hash_map<int64_t, int64_t> parent_ranges;
  std::vector<std::map<int64_t, LaunchTotals>> launches;  // By plane index, then by group.
};

// Steps and launch stats, and for each stream its name scopes, framework ops, XLA modules, XLA ops,
// source code and command buffers.
void DeriveGpuLines(const GpuSources& sources, const Plane& plane, DerivedPlane& derived);

// Pairs the ops that start and finish a copy between a TPU and its host's memory.
class Offloads {
 public:
  Offloads(const Plane& plane, DerivedTypes& types);

  // Passes over any other op.
  void Add(Row row) {
    if (halves_[plane_.events.type[row]]) rows_.push_back(row);
  }

  // As many lines as it takes for no two copies to overlap on one.
  void AddLines(DerivedPlane& derived);

 private:
  struct Half {
    TypeIndex copy_type = 0;
    bool done = false;
  };
  struct Copy {
    Row start = kNoRow;
    Row done = kNoRow;
  };

  const Half& HalfOf(Row row) const { return *halves_[plane_.events.type[row]]; }
  // In order of start.
  std::vector<Copy> Pair();

  const Plane& plane_;
  std::vector<std::optional<Half>> halves_;  // By type.
  std::vector<Row> rows_;
};

// Fused steps and, for a TensorCore, name scopes, framework ops, source code and host offloads.
void DeriveTpuLines(const Capture& capture, const Plane& plane, DerivedPlane& derived);

}  // namespace xplainer::link
