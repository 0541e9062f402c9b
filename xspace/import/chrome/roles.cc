#include "xspace/import/chrome/roles.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "xspace/import/chrome/text_classes.h"

namespace xplainer::chrome {
namespace {

enum class Category : uint8_t {
  kOther,
  kOp,
  kAnnotation,
  kPython,
  kRuntime,
  kKernel,
  kCopy,
  kFill,
  kAscendIteration,
};

// Each has today's name, then that of 2021.
Category CategoryOf(std::string_view name) {
  if (name == "cpu_op" || name == "Operator") return Category::kOp;
  if (name == "user_annotation") return Category::kAnnotation;
  if (name == "python_function") return Category::kPython;
  if (name.ends_with("_runtime") || name.ends_with("_driver") || name == "Runtime") {
    return Category::kRuntime;
  }
  if (name == "kernel" || name == "Kernel") return Category::kKernel;
  if (name == "gpu_memcpy" || name == "Memcpy") return Category::kCopy;
  if (name == "gpu_memset" || name == "Memset") return Category::kFill;
  return name == "Iteration Time" ? Category::kAscendIteration : Category::kOther;
}

// Until 2022 annotations had the category of ops, and only their names tell them apart.
Role OperatorRole(std::string_view name) {
  if (name.starts_with("ProfilerStep#") && TrailingNumber(name)) return Role::kStep;
  if (name.starts_with("enumerate(DataLoader)#") || name.starts_with("enumerate(DataPipe)#")) {
    return Role::kDataLoader;
  }
  if (absl::StrContains(name, "::") || absl::StrContains(name, "Backward")) return Role::kOp;
  return Role::kAnnotation;
}

// The other tasks only wait, signal or move a collective's pieces.
Role AscendTaskRole(std::string_view type) {
  if (type.starts_with("AI_") || type.starts_with("MIX_") || type.starts_with("KERNEL_") ||
      type.starts_with("DSA")) {
    return Role::kKernel;
  }
  return type == "PCIE_DMA_SQE" || type == "SDMA_SQE" ? Role::kCopy : Role::kPlain;
}

class RoleAssigner {
 public:
  explicit RoleAssigner(const Trace& trace)
      : trace_(trace),
        categories_(trace.texts, CategoryOf),
        operators_(trace.texts, OperatorRole),
        ascend_tasks_(trace.texts, AscendTaskRole) {
    for (const Thread& thread : trace.threads) thread_kinds_.push_back(KindOf(thread));
    for (const TraceEvent& event : trace.events) {
      const Category category = categories_[event.category];
      marks_annotations_ |= category == Category::kAnnotation;
      has_torch_steps_ |= (category == Category::kAnnotation || category == Category::kOp) &&
                          operators_[event.name] == Role::kStep;
    }
  }

  Role RoleOf(const TraceEvent& event) {
    if (event.phase == Phase::kInstant) {
      const bool is_memory =
          trace_.texts[event.name] == "[memory]" && event.args().Int(kArgAllocatedBytes);
      return is_memory ? Role::kMemory : Role::kPlain;
    }
    if (event.phase != Phase::kSlice) return Role::kPlain;
    const Role named = operators_[event.name];
    switch (categories_[event.category]) {
      case Category::kOp:
        return named == Role::kAnnotation && marks_annotations_ ? Role::kOp : named;
      case Category::kAnnotation:
        return named == Role::kOp ? Role::kAnnotation : named;
      case Category::kPython:
        return Role::kPythonFrame;
      case Category::kRuntime:
        return IfCorrelated(event, Role::kRuntimeCall);
      case Category::kKernel:
        return IfCorrelated(event, Role::kKernel);
      case Category::kCopy:
        return IfCorrelated(event, Role::kCopy);
      case Category::kFill:
        return IfCorrelated(event, Role::kFill);
      case Category::kAscendIteration:
        return has_torch_steps_ ? Role::kPlain : Role::kStep;
      default:
        return RoleByThread(event);
    }
  }

 private:
  enum class ThreadKind : uint8_t { kOther, kAscendStream, kAscendCollectives };

  // Other programs use categories such as "kernel" too.
  static Role IfCorrelated(const TraceEvent& event, Role role) {
    return event.args().Int(kArgCorrelation) || event.args().Int(kArgStream) ? role : Role::kPlain;
  }

  ThreadKind KindOf(const Thread& thread) const {
    if (HoldsAscendCollectives(trace_, thread)) return ThreadKind::kAscendCollectives;
    return IsAscendDevice(trace_, trace_.processes[thread.process]) ? ThreadKind::kAscendStream
                                                                    : ThreadKind::kOther;
  }

  Role RoleByThread(const TraceEvent& event) {
    const ThreadKind kind = thread_kinds_[event.thread];
    if (kind == ThreadKind::kAscendStream) return ascend_tasks_[event.args().Text(kArgTaskType)];
    return kind == ThreadKind::kAscendCollectives ? Role::kKernel : Role::kPlain;
  }

  const Trace& trace_;
  TextClasses<Category> categories_;
  TextClasses<Role> operators_;
  TextClasses<Role> ascend_tasks_;
  std::vector<ThreadKind> thread_kinds_;
  bool marks_annotations_ = false;
  bool has_torch_steps_ = false;
};

}  // namespace

std::optional<int64_t> TrailingNumber(std::string_view text) {
  int64_t number = 0;
  const std::string_view digits = text.substr(text.find_last_not_of("0123456789") + 1);
  return absl::SimpleAtoi(digits, &number) ? std::optional(number) : std::nullopt;
}

bool IsAscendDevice(const Trace& trace, const Process& process) {
  const std::string_view name = trace.texts[process.name];
  return name == "Ascend Hardware" || name == "HCCL" ||
         (name == "Communication" && trace.texts[process.labels].starts_with("NPU"));
}

bool HoldsAscendCollectives(const Trace& trace, const Thread& thread) {
  return absl::StrContains(trace.texts[thread.name], "Communication") &&
         IsAscendDevice(trace, trace.processes[thread.process]);
}

std::vector<Role> AssignRoles(const Trace& trace) {
  RoleAssigner assigner(trace);
  std::vector<Role> roles;
  roles.reserve(trace.events.size());
  for (const TraceEvent& event : trace.events) roles.push_back(assigner.RoleOf(event));
  return roles;
}

}  // namespace xplainer::chrome
