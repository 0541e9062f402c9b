#pragma once

// Names that TensorFlow's and XLA's runtimes give their own events and lines.

#include <string_view>

#include "xspace/model/plane.h"

namespace xplainer::vocabulary {

constexpr std::string_view kExecutorRun = "ExecutorState::Process";

constexpr std::string_view kEagerCallFromPython = "TFE_Py_Execute";
constexpr std::string_view kStepsLine = "Steps";
constexpr std::string_view kTpuModulesLine = "XLA Modules";
constexpr std::string_view kTpuOpsLine = "XLA Ops";
constexpr std::string_view kCountersLine = "_counters_";

// Each is null if a TensorCore or SparseCore plane lacks it.
struct TpuLines {
  const Line* steps = nullptr;
  const Line* modules = nullptr;
  const Line* ops = nullptr;

  explicit TpuLines(const Plane& plane) {
    const bool sparse = plane.kind == PlaneKind::kSparseCore;
    steps = plane.FindLine(sparse ? "Sparse Core Steps" : kStepsLine);
    modules = plane.FindLine(sparse ? "Sparse Core Modules" : kTpuModulesLine);
    ops = plane.FindLine(sparse ? "Sparse Core Ops" : kTpuOpsLine);
  }

  // The one line that takes part in linking; the others follow it by time.
  const Line* grouping() const { return steps != nullptr && !steps->empty() ? steps : modules; }
};

}  // namespace xplainer::vocabulary
