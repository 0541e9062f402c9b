#include "convert/analysis/explain/rules.h"

#include <algorithm>

namespace xplainer {

Findings FindAll(const Job& job) {
  Findings findings;
  FindCaptureProblems(job, findings);
  if (job.step_ms() > 0) {
    for (const auto rule : {FindInputBound, FindLaunchBound, FindHostBound, FindRecompilation,
                            FindStragglers, FindExposedCommunication, FindBlockingCopies,
                            FindSlowPrecision, FindBelowRoofline, FindMemoryGrowth}) {
      rule(job, findings);
    }
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::lost_ms_per_step);
  return findings;
}

}  // namespace xplainer
