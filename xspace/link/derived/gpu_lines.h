#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xspace/hlo/modules.h"
#include "xspace/link/derived/derived_lines.h"
#include "xspace/link/groups.h"

namespace xplainer {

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
  const hlo::Modules* modules = nullptr;  // Null if no kernel names a program.
  std::vector<uint64_t> program_ids;
  absl::flat_hash_map<int64_t, int64_t> parent_ranges;
  std::vector<std::map<int64_t, LaunchTotals>> launches;  // By plane index, then by group.
};

// Steps and launch stats, and for each stream its name scopes, framework ops, XLA modules, XLA ops,
// source code and command buffers.
void DeriveGpuLines(const GpuSources& sources, const Plane& plane, DerivedPlane& derived);

}  // namespace xplainer
