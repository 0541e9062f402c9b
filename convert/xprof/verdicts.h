#pragma once

// Turns shares of the step into classifications and sentences. XProf's pages colour a sentence by
// the words HIGHLY and MODERATE, and replace "section 2" and "section 3" by titles.

#include <string>

#include "convert/job/job.h"
#include "protos/input_pipeline.pb.h"

namespace xplainer::xprof {

// Percentages of the time of all counted steps.
struct StepShares {
  bool has_steps = false;
  double input = 0;
  double output = 0;
  double compute = 0;
  double collectives = 0;
  double launch = 0;
  double other = 0;
};

tensorflow::profiler::BottleneckAnalysis Judge(const job::Job& job, const StepShares& shares,
                                               bool uses_tf_data);

// Empty unless a TPU waits notably for its output to leave.
std::string OutputStatement(double output_percent);

std::string NextStep(const tensorflow::profiler::BottleneckAnalysis& verdict, bool uses_tf_data);

}  // namespace xplainer::xprof
