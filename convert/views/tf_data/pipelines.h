#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "protos/tf_data_stats.pb.h"
#include "xspace/model/capture.h"

namespace xplainer::views {

inline bool IsIteratorName(std::string_view name) { return name.starts_with("Iterator:"); }

// Bounds work that is linear in a real capture but that crafted links could make quadratic.
class LinkBudget {
 public:
  LinkBudget(const Capture& capture, size_t iterator_events);
  // Throws once the budget is spent.
  void Spend(size_t links);

 private:
  const Capture& capture_;
  size_t left_;
};

// The tf.data iterator events of a host plane, and which of them worked for which.
class IteratorGraph {
 public:
  using Node = uint32_t;  // Counts the iterator events in row order.

  IteratorGraph(const Capture& capture, const Plane& plane);

  Node size() const { return static_cast<Node>(rows_.size()); }
  Row row(Node node) const { return rows_[node]; }
  // Those nested in it, then those that it caused or consumed on other threads. In a damaged
  // capture they may form cycles.
  std::span<const Node> children(Node node) const {
    return std::span(children_).subspan(starts_[node], starts_[node + 1] - starts_[node]);
  }
  // Its duration, less the time that any child covers.
  int64_t self_ps(Node node) const { return self_ps_[node]; }

 private:
  std::vector<Row> rows_;
  std::vector<Node> children_;
  std::vector<size_t> starts_;
  std::vector<int64_t> self_ps_;
};

// A call of a pipeline that takes longer than this is slow.
constexpr int64_t kSlowCallPs = 50'000'000;

bool HasIterators(const Capture& capture);

// A host's tf.data pipelines, with what each iterator did for each call. Throws if the capture has
// no host plane.
tensorflow::profiler::TfDataStats HostPipelines(const Capture& capture);

// Given the hosts' pipelines in `result`, adds the slow iterator of each host pipeline, what to do
// about it, and the verdict.
void FindBottlenecks(tensorflow::profiler::CombinedTfDataStats& result);

}  // namespace xplainer::views
