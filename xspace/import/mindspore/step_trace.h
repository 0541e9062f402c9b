#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "xspace/import/mindspore/framework.h"
#include "xspace/import/mindspore/input.h"

namespace xplainer::mindspore {

// The tags of the step trace, and of the points that name their ops.
constexpr int64_t kForwardStartTag = 1;
constexpr int64_t kBackwardEndTag = 2;

// Two consecutive marks on a stream. Times are ticks.
struct Collective {
  int64_t stream = 0;
  int64_t index = 0;  // Among the stream's in its step.
  int64_t start = 0;
  int64_t end = 0;
  bool tags_match = true;  // Whether the marks are the start and the end of one collective.
  std::string type;        // Such as "AllReduce"; empty if unknown.
};

// Times are ticks.
struct Step {
  int64_t number = 0;
  int64_t start = 0;
  int64_t forward_start = 0;
  int64_t backward_end = 0;
  int64_t end = 0;
  std::vector<Collective> collectives;  // By stream, in order of the streams' first marks.
};

// Throws if the job id changes.
std::vector<Step> ReadStepTrace(Slices slices, const Framework& framework, Notes& notes);
std::vector<Step> ReadStepTable(const std::string& path, Notes& notes);

}  // namespace xplainer::mindspore
