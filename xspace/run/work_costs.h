#pragma once

// What each piece of work computes: its kind, its op's shapes, and its FLOPs and bytes.
//
//   const DeviceCosts& costs = capture.Cached<WorkCosts>().Of(device);
//   costs.KindOf(run.type), costs.ShapeOf(run.type), costs.OfRun(position).flops()

#include <cmath>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "protos/work.pb.h"
#include "xspace/base/buffer.h"
#include "xspace/base/lazy.h"
#include "xspace/run/work.h"

namespace xplainer::run {

// An op's costs lie on its main kernels, so they add up over any set of runs.
struct RunCost {
  double known_flops = NAN;
  double known_bytes = NAN;

  std::optional<double> flops() const {
    return std::isnan(known_flops) ? std::nullopt : std::optional(known_flops);
  }
  std::optional<double> bytes() const {
    return std::isnan(known_bytes) ? std::nullopt : std::optional(known_bytes);
  }
};

// What the runs of one WorkType share.
struct TypeCost {
  KindOfWork kind = KIND_OTHER;
  // Null if neither its op's shapes nor its costs are known. The types of one op share it.
  const OpShape* shape = nullptr;
  // The calls of its op for each run. Of an op's several kernels, one counts its calls.
  double calls_each = 1;
  // Of its op's FLOPs, the share in matrix products. Empty if those are unknown, or it has none.
  std::optional<double> matrix_share;
  // It transposes or casts a convolution's tensors.
  bool adapts_convolution = false;
  // An op of the framework that no compiler has had the chance to fuse.
  bool is_unfused = false;
  // From a graph, which keeps no ops.
  bool is_replayed = false;
  bool is_recomputed = false;
};

struct DeviceCosts {
  std::vector<TypeCost> types;  // By WorkType.
  LargeVector<RunCost> runs;    // By position in DeviceWork::runs.
  std::deque<OpShape> shapes;

  KindOfWork KindOf(uint32_t type) const { return types[type].kind; }
  const OpShape* ShapeOf(uint32_t type) const { return types[type].shape; }
  const RunCost& OfRun(size_t position) const { return runs[position]; }
};

// Get it with `capture.Cached<WorkCosts>()`. A device's costs are made on first use.
class WorkCosts {
 public:
  explicit WorkCosts(const Capture& capture);

  // `device` is one of the capture's Work.
  const DeviceCosts& Of(const DeviceWork& device) const;
  // For each row of a plane, its kind if it is work. Empty for a plane without work.
  std::vector<std::optional<KindOfWork>> KindsByRow(const Plane& plane) const;

  size_t MemoryBytes() const;

 private:
  const Capture& capture_;
  const std::vector<DeviceWork>& devices_;
  std::deque<Lazy<DeviceCosts>> costs_;
};

// The stat under which exports store a piece of work's kind.
constexpr std::string_view kKindStat = "work_kind";

}  // namespace xplainer::run
