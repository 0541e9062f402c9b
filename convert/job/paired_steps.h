#pragma once

#include <cstdint>
#include <vector>

#include "protos/input_pipeline.pb.h"
#include "protos/summary.pb.h"

namespace xplainer::job {

// One step of the job, on every host that recorded it. It views the summary.
struct PairedStep {
  struct Member {
    int host;  // Its position in the summary.
    const Step* step;
  };

  int64_t number = 0;  // With several hosts, its position.
  std::vector<Member> members;
  // Cut off on a host, or missing on one.
  bool truncated = false;

  const Step& slowest() const;
  // Its name, or else its number.
  std::string Label() const;
};

// Needs kStepsPart. Hosts' steps pair by name where the program gave them distinct ones, and
// otherwise by the shift that makes them overlap most. Hosts without an accelerator take no part if
// any other has one.
std::vector<PairedStep> PairSteps(const Summary& summary);

// Whether each step counts towards means: the whole ones, or all if none is whole.
std::vector<bool> CountedSteps(const std::vector<PairedStep>& steps);

// The mean, the sample deviation and the extremes; all 0 for no values.
tensorflow::profiler::StepSummary Describe(const std::vector<double>& values);

}  // namespace xplainer::job
