#include <algorithm>

#include "absl/strings/str_cat.h"
#include "convert/explain/rules.h"

namespace xplainer::explain::memory_growth {
namespace {

// Keeping a few scalars a step, such as the losses, is harmless.
constexpr int64_t kLeastBytesPerStep = 256 << 10;
// Caches and optimizer state grow once. A leak grows in nearly every step.
constexpr double kGrowingShare = 0.75;
constexpr size_t kFewestRises = 2;

constexpr Advice kAdvice = {
    .jax = "Look for a list or cache that keeps arrays; jax.live_arrays() shows them.",
    .tensorflow =
        "Look for a list that keeps tensors, or variables and graphs made inside the loop.",
    .pytorch =
        "Look for a list or sum that keeps tensors, and with them their graphs; keep "
        ".item() or .detach().cpu() instead.",
    .otherwise = "Look for something that keeps a tensor from each step.",
};

// 0 unless it grows steadily.
int64_t GrowthPerStep(const MemoryTrend& trend) {
  std::vector<int64_t> rises;
  // The first step's floor lacks what every step leaves for the next, so skip it if there is
  // enough.
  for (int i = trend.floor_bytes_size() > 3 ? 2 : 1; i < trend.floor_bytes_size(); ++i) {
    rises.push_back(trend.floor_bytes(i) - trend.floor_bytes(i - 1));
  }
  if (rises.size() < kFewestRises) return 0;
  const auto large =
      std::ranges::count_if(rises, [](int64_t rise) { return rise >= kLeastBytesPerStep; });
  std::ranges::sort(rises);
  return Share(large, rises.size()) >= kGrowingShare ? rises[(rises.size() - 1) / 2] : 0;
}

// It costs no time until the memory runs out, so the loss is 0.
void FindMemoryGrowth(const job::Job& job, Findings& findings) {
  const job::HostRun* run = nullptr;
  const MemoryTrend* fastest = nullptr;
  int64_t bytes = 0;
  for (const job::HostRun& host : job.hosts()) {
    for (const MemoryTrend& trend : host.delays.memory()) {
      if (GrowthPerStep(trend) <= bytes || host.delays.steps().empty()) continue;
      bytes = GrowthPerStep(trend);
      run = &host;
      fastest = &trend;
    }
  }
  if (fastest == nullptr) return;
  const StepWindow& last = *run->delays.steps().rbegin();
  Finding finding = {
      .where = fastest->keeper().empty() ? fastest->allocator() : fastest->keeper(),
      .summary = absl::StrCat("Each step keeps ", FormatBytes(static_cast<double>(bytes)),
                              " more in ", fastest->allocator(), " memory."),
      .advice = kAdvice.For(job),
      .host = run->host->name(),
      .look_at = TimeSpan{run->delays.steps(0).start_ps(), job::EndPs(last)},
      .facts = {{"bytes_per_step", bytes}, {"allocator", fastest->allocator()}}};
  if (fastest->has_available_bytes()) {
    const int64_t steps_left = fastest->available_bytes() / bytes;
    finding.facts.emplace_back("steps_until_full", steps_left);
    absl::StrAppend(&finding.summary, " At that rate it is full within ", steps_left, " steps.");
  }
  finding.fix = {"the fix saves memory, not time"};
  findings.push_back(std::move(finding));
}

const RegisteredRule kRule({.kind = "memory_growth", .find = FindMemoryGrowth});

}  // namespace
}  // namespace xplainer::explain::memory_growth
