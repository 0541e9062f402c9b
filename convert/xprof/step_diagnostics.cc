#include "convert/xprof/step_diagnostics.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace xplainer::xprof {
namespace {

std::string FewOf(std::vector<std::string> names) {
  constexpr size_t kMostNamed = 6;
  const size_t count = names.size();
  names.resize(std::min(count, kMostNamed));
  const std::string list = absl::StrJoin(names, ", ");
  return count > kMostNamed ? absl::StrCat(list, " and ", count - kMostNamed, " more") : list;
}

}  // namespace

tensorflow::profiler::Diagnostics StepDiagnostics(const Summary& summary,
                                                  const std::vector<job::PairedStep>& steps) {
  tensorflow::profiler::Diagnostics diagnostics;
  if (steps.empty()) {
    diagnostics.add_warnings(absl::StrCat("The capture has no steps. To get step times, ",
                                          kHowToMark, ", and record at least one whole step."));
    return diagnostics;
  }
  std::vector<std::string> hosts_without_steps;
  bool from_runtime_calls = false;
  bool from_repeats = false;
  for (const Host& host : summary.hosts()) {
    if (host.steps().steps().empty()) {
      hosts_without_steps.push_back(host.name());
    } else {
      from_runtime_calls |= host.steps().source() == StepTable::RUNTIME_CALLS;
      from_repeats |= host.steps().source() == StepTable::INFERRED;
    }
  }
  if (!hosts_without_steps.empty()) {
    diagnostics.add_info(
        absl::StrCat("These hosts have no steps: ", FewOf(hosts_without_steps), "."));
  }
  if (from_runtime_calls) {
    diagnostics.add_info(absl::StrCat(
        "No step is marked, so steps are inferred: each call of the runtime is taken as one. To "
        "mark them, ",
        kHowToMark, "."));
  }
  if (from_repeats) {
    diagnostics.add_info(
        absl::StrCat("No step is marked, so steps are inferred from what repeats. To mark them, ",
                     kHowToMark, "."));
  }
  std::vector<std::string> truncated;
  for (const job::PairedStep& step : steps) {
    if (step.truncated) truncated.push_back(step.Label());
  }
  if (!truncated.empty()) {
    diagnostics.add_info(absl::StrCat(
        from_repeats
            ? "These steps are warm-up or truncated by the recording: "
            : "These steps are truncated by the recording or lie outside the program's marks: ",
        FewOf(truncated),
        truncated.size() < steps.size() ? ". They are listed but left out of the averages."
                                        : ". No step is whole, so the averages use them."));
  }
  return diagnostics;
}

}  // namespace xplainer::xprof
