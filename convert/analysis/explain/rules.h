#pragma once

// Each rule has a file of its own, named after its kind of finding.

#include "convert/analysis/explain/finding.h"

namespace xplainer {

void FindInputBound(const Job& job, Findings& findings);
void FindLaunchBound(const Job& job, Findings& findings);
void FindHostBound(const Job& job, Findings& findings);
void FindRecompilation(const Job& job, Findings& findings);
void FindStragglers(const Job& job, Findings& findings);
void FindExposedCommunication(const Job& job, Findings& findings);
void FindBlockingCopies(const Job& job, Findings& findings);
void FindSlowPrecision(const Job& job, Findings& findings);
void FindBelowRoofline(const Job& job, Findings& findings);
void FindMemoryGrowth(const Job& job, Findings& findings);
void FindCaptureProblems(const Job& job, Findings& findings);

// The findings of all rules, largest first.
Findings FindAll(const Job& job);

}  // namespace xplainer
