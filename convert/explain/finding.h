#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "convert/job/job.h"

namespace xplainer::explain {

struct Finding {
  using Fact = std::pair<std::string_view, std::variant<int64_t, double, std::string>>;

  // These two are its rule's.
  std::string_view kind;
  bool is_per_place = false;

  double lost_ms_per_step = 0;
  std::string where;
  std::string source;   // "train.py:12", or empty.
  std::string summary;  // The evidence in a sentence.
  std::string advice;
  std::string host;
  std::optional<TimeSpan> look_at;  // On that host's clock.
  std::vector<Fact> facts;
  // Such a finding puts the others' figures in doubt, so it comes before them.
  bool events_are_missing = false;
};

using Findings = std::vector<Finding>;

// A finding at the place of one of the lead's delays, with its longest occurrence to look at.
Finding FindingAt(double lost_ms, const job::Job& job, const Delay& delay);
// The same for an op.
Finding FindingAt(double lost_ms, const job::Job& job, const WorkTotal& op);

// "in every step" or "in 2 of 6 steps".
std::string HowOften(const job::Job& job, const Delay& delay);
// " Also: a (1.20 ms), b (0.40 ms)." for the notable delays after the first; otherwise empty.
std::string OtherPlaces(const job::Job& job, const std::vector<Delay>& delays);
// "the GPU", "the TPU", or "the model" on a CPU.
std::string_view Worker(const job::Job& job);

struct Advice {
  std::string_view jax;
  std::string_view tensorflow;
  std::string_view pytorch;
  std::string_view otherwise;

  std::string For(const job::Job& job) const;
};

// With three significant digits or so: "0.123 ms", "12.3 ms", "1234 ms".
std::string FormatMs(double ms);
std::string FormatBytes(double bytes);

}  // namespace xplainer::explain
